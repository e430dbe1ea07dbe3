"""Generated code is named from its process's perf map, and the names stay in the capture."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.process import Process, command_line, wait_until
from harness.stacks import AT_GETPPID, INCOMPLETE, functions, parse, share, without_offset

NODE_PROGRAM = """
function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
while (process.cpuUsage().user < 1e6) fibonacci(27);
require("fs").writeFileSync(process.argv[1], `/tmp/perf-${process.pid}.map`);
"""


def generated_frames(result):
    """The name of the generated code in each stack, or "" for a bare address."""
    stacks = [stack for stack in parse(result.stdout).elements()
              if functions(stack, "generated_code")]
    assert all(functions(stack, "generated_code") == ["main", "_start"] for stack in stacks)
    return sorted(re.sub("^0x.*", "", without_offset(stack[1]).split("`")[1]) for stack in stacks)


@pytest.fixture
def generated(record, workload, tmp_path):
    """A capture of the workload's steps. The map is moved to tmp_path / "map"."""
    def take(*steps, before=(), script="exec {}"):
        command = command_line([workload("generated_code"), *steps]) + f" > {tmp_path}/out"
        capture = record(AT_GETPPID, [*before, "sh", "-ec", script.format(command)])
        if not before:
            shutil.move((tmp_path / "out").read_text().split()[0], tmp_path / "map")
        return capture
    return take


@pytest.fixture
def paused(bpf, dtrec, workload):
    """Records the steps in a process without a map. Gives it, the recorder and the map's path."""
    with ExitStack() as stack:
        def start(steps, *options):
            target = stack.enter_context(Process([workload("generated_code"), "call", "read",
                                                  *steps], stdin=subprocess.PIPE, bufsize=0))
            target.wait_for(".map")
            path = Path(f"/tmp/perf-{target.pid}.map")
            stack.callback(path.unlink, missing_ok=True)
            recorder = stack.enter_context(dtrec.start("--tree", "-p", target.pid,
                                                       "-n", AT_GETPPID, *options))
            recorder.wait_for("matched")
            target.popen.stdin.write(b"\n")
            return target, recorder, path
        yield start


def test_an_address_that_is_used_twice_has_both_names(generated, dtanalyze):
    result = dtanalyze("-q", generated("JS:first a.js:1", "wait", "call", "wait",
                                       "JS:second b.js:2", "wait", "call"))
    assert generated_frames(result) == ["JS:first a.js:1", "JS:second b.js:2"]
    assert result.stderr == ""


def test_an_address_that_is_used_again_at_once_never_has_the_wrong_name(generated, dtanalyze,
                                                                        tmp_path):
    steps = [step for i in range(200) for step in (f"f{i}", "call")]
    capture = generated("first", "wait", *steps)
    for options in [], ["--perf-map", tmp_path / "map"]:
        result = dtanalyze(*options, "-qn", "syscall::getppid:entry /execname != \"sh\"/ "
                           "{ ustack(2); }", capture)
        names = re.findall(r"\.map`(\w+)", result.stdout)
        assert len(names) == 200
        assert all(name == f"f{i}" or name.startswith("0x") for i, name in enumerate(names))
        assert result.stderr.count("no times to tell which ran") == 1


def test_a_map_that_is_written_at_exit(paused, dtanalyze, dttool, tmp_path):
    """The call is in one file of a rotated set, and its name comes some files later."""
    files = tmp_path / "set"
    target, recorder, _ = paused(["call", "read", "late"], "--rotate", "250ms", "-o", files)
    wait_until(lambda: len(list(files.glob("*.dtr"))) >= 4, "four files")
    target.finish(input="\n")
    assert "no names" not in recorder.finish().stderr
    assert generated_frames(dtanalyze("-q", files)) == ["late"]
    dttool("cut", "--to", "700ms", files, "-o", tmp_path / "cut.dtr")
    assert generated_frames(dtanalyze("-q", tmp_path / "cut.dtr")) == ["late"]


def test_a_map_that_is_given_afterwards(paused, dtanalyze, tmp_path):
    capture = tmp_path / "c.dtr"
    target, recorder, path = paused(["call", "call"], "-o", capture)
    place = target.finish().stdout.splitlines()[1]
    assert recorder.finish().stderr.count(f"generated_code (pid {target.pid}) has no names") == 1
    assert generated_frames(dtanalyze("-q", capture)) == ["", ""]

    for name, wanted in (path.name, "given"), ("any.txt", "given"), ("perf-1.map", ""):
        (tmp_path / name).write_text(f"{place} given")
        result = dtanalyze("-q", "--perf-map", tmp_path / name, capture)
        assert generated_frames(result) == [wanted] * 2
        assert ("was not used" in result.stderr) == (not wanted)
    assert "is not a perf map" in dtanalyze("--perf-map", __file__, capture, status=1).stderr


def test_the_map_of_a_container_that_has_gone(generated, dtanalyze):
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    # The workload and its output may be under /tmp themselves, so they are opened first.
    script = "set -- {}; exec 3< $1; shift; mount -t tmpfs none /tmp; exec /proc/self/fd/3 $@"
    capture = generated("wait", "boxed", "call", before=["unshare", "--mount", "--pid", "--fork"],
                        script=script)
    assert generated_frames(dtanalyze("-q", capture)) == ["boxed"]


def test_node_without_its_flag_is_told_of_it(bpf, dtrec, tmp_path):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    program = "for (let i = 0; process.cpuUsage().user < 3e5;) for (let j = 0; j < 1e6; j++) i ^= j"
    result = dtrec("--tree", "-n", "profile-499 { @[ustack()] = count(); }",
                   "-c", command_line(["node", "-e", program]), "-o", tmp_path / "c.dtr")
    assert result.stderr.count("run it with --perf-basic-prof") == 1


def test_node(record, dtanalyze, tmp_path):
    if not shutil.which("node"):
        pytest.skip("node is not installed")
    capture = record("profile-499 /arg1/ { @[jstack(200)] = count(); }",
                     ["node", "--perf-basic-prof", "-e", NODE_PROGRAM, tmp_path / "path"],
                     cwd=tmp_path)
    Path((tmp_path / "path").read_text()).unlink()
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert share(stacks, "fibonacci") > 0.6
    assert share(stacks, INCOMPLETE) < 0.05


def test_redaction_leaves_only_the_names_of_functions(generated, dttool, dtanalyze, tmp_path):
    starts = {"JS:*hot secret.js:1": "JS:*hot ", "RegExp:(secret)+ x": "RegExp:",
              "py::work:secret.py": "py::work:", "TRACE_1::secret.lua:3": "",
              "void a.App.run(int)": "void a.App.run(int)"}
    capture = generated(*(step for name in starts for step in (name, "wait", "call", "wait")))
    dttool("redact", capture, "-o", tmp_path / "copy.dtr")
    before, after = (dtanalyze("-q", path).stdout for path in (capture, tmp_path / "copy.dtr"))
    assert "secret" not in after
    for name, start in starts.items():
        assert name in before and "`" + start + ("" if start == name else "r_") in after
