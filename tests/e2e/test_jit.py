"""Generated code is named from its process's perf map, and the names stay in the capture."""

import os
import shutil
from pathlib import Path

import pytest

from harness.process import command_line
from harness.stacks import AT_GETPPID, INCOMPLETE, functions, parse, share, without_offset

NODE_PROGRAM = """
function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
while (process.cpuUsage().user < 1e6) fibonacci(27);
require("fs").writeFileSync(process.argv[1], `/tmp/perf-${process.pid}.map`);
"""


@pytest.fixture
def generated(record, dtanalyze, workload, tmp_path):
    """The frames of generated code, once the map is gone."""
    def take(*names, before=(), script="exec {}"):
        command = command_line([workload("generated_code"), *names]) + f" > {tmp_path}/path"
        capture = record(AT_GETPPID, [*before, "sh", "-ec", script.format(command)])
        if not before:
            Path((tmp_path / "path").read_text().strip()).unlink()
        stacks = [stack for stack in parse(dtanalyze("-q", capture).stdout)
                  if functions(stack, "generated_code")]
        assert all(functions(stack, "generated_code") == ["main", "_start"] for stack in stacks)
        return sorted(without_offset(stack[1]).split("`")[1] for stack in stacks)
    return take


def test_an_address_that_is_used_twice_has_both_names(generated):
    assert generated("JS:first a.js:1", "JS:second b.js:2") == ["JS:first a.js:1",
                                                                "JS:second b.js:2"]


def test_code_without_a_name_is_still_walked_through(generated):
    [name] = generated("-")
    assert name.startswith("0x")


def test_the_map_of_a_container_that_has_gone(generated):
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    # The workload and its output may be under /tmp themselves, so they are opened first.
    script = "set -- {}; exec 3< $1; shift; mount -t tmpfs none /tmp; exec /proc/self/fd/3 $@"
    assert generated("boxed", before=["unshare", "--mount", "--pid", "--fork"],
                     script=script) == ["boxed"]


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


def test_redaction_leaves_only_the_names_of_functions(record, dttool, dtanalyze, workload,
                                                      tmp_path):
    starts = {"JS:*hot secret.js:1": "JS:*hot ", "RegExp:(secret)+ x": "RegExp:",
              "py::work:secret.py": "py::work:", "TRACE_1::secret.lua:3": "",
              "void a.App.run(int)": "void a.App.run(int)"}
    command = command_line([workload("generated_code"), *starts]) + f" > {tmp_path}/path"
    capture = record(AT_GETPPID, ["sh", "-ec", f"exec {command}"])
    Path((tmp_path / "path").read_text().strip()).unlink()
    dttool("redact", capture, "-o", tmp_path / "copy.dtr")
    before, after = (dtanalyze("-q", path).stdout for path in (capture, tmp_path / "copy.dtr"))
    assert "secret" not in after
    for name, start in starts.items():
        assert name in before and "`" + start + ("" if start == name else "r_") in after
