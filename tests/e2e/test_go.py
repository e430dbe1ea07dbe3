"""Go programs have names without symbols, and their stacks cross into C and the runtime."""

import os
import re

import pytest

from harness.build import ROOT
from harness.process import run
from harness.stacks import AT_GETPPID, INCOMPLETE, WORKLOADS, functions, parse, share

GO = os.environ.get("GO", "go")
CHAIN = ["main.middle", "main.outer"]
STRIPPED = "-ldflags=-s -w"


def build(directory, *flags, cgo):
    run("env", f"CGO_ENABLED={int(cgo)}", "CC=gcc", f"GOCACHE={ROOT}/build/go", GO, "build",
        "-buildvcs=false", *flags, "-o", directory / "app", ".", cwd=WORKLOADS / "go_chain",
        timeout=600)
    return directory / "app"


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    return build(tmp_path_factory.mktemp("go"), STRIPPED, cgo=False)


@pytest.fixture(scope="module")
def with_c(tmp_path_factory):
    return build(tmp_path_factory.mktemp("go"), cgo=True)


@pytest.fixture
def stacks_of(record, dtanalyze):
    return lambda command, program=AT_GETPPID: parse(
        dtanalyze("-q", record(program, command)).stdout)


def own(stack):
    """The workload's functions, without those that Go and cgo put between them."""
    return [name for name in functions(stack, "app")
            if re.fullmatch(r"c_\w+|main\.(plain|block|busy|back|middle|outer)", name)]


def whole_chains(stacks):
    assert share(stacks, INCOMPLETE) == 0, stacks
    return sorted(own(stack) for stack in stacks.elements())


def test_a_stripped_program_has_names(stacks_of, stripped):
    stacks = stacks_of([stripped, "plain"])
    assert whole_chains(stacks) == [["main.plain", *CHAIN]] * 2
    assert all(stack[-1] == "app`runtime.goexit+0x1" for stack in stacks)


def test_lines_and_inlined_calls_travel_in_the_capture(record, dtanalyze, dttool, stripped,
                                                       tmp_path):
    source = WORKLOADS / "go_chain/main.go"
    line_of = {line.split()[-1]: number
               for number, line in enumerate(source.read_text().splitlines(), 1) if "// l" in line}
    capture = record(AT_GETPPID.replace("ustack", "jstack"), [stripped, "plain"])
    dttool("cut", "--from", "0s", capture, "-o", tmp_path / "copy.dtr")
    text = dtanalyze("-q", tmp_path / "copy.dtr").stdout
    assert re.sub(r"\+0x\w+|(?m:^ +)", "", text).count(
        f"main.go`main.folded at {source}:{line_of['folded']}\n"
        f"app`main.plain at {source}:{line_of['plain']}\napp`main.middle at ") == 2
    assert "main.go" not in dtanalyze("-qn", AT_GETPPID, capture).stdout
    dttool("redact", capture, "-o", tmp_path / "redacted.dtr")
    assert "go_chain" not in dtanalyze("-q", tmp_path / "redacted.dtr").stdout


def test_a_table_that_the_c_linker_has_moved(stacks_of, tmp_path):
    program = build(tmp_path, "-buildmode=pie", f"{STRIPPED} -extldflags=-fuse-ld=lld", cgo=True)
    assert whole_chains(stacks_of([program, "c"])) == [["c_call", *CHAIN]] * 2


def test_a_blocking_call_names_its_caller(stacks_of, stripped):
    stacks = stacks_of([stripped, "block"], "sched:::off-cpu { @[ustack(100)] = count(); }")
    blocked = [own(stack) for stack in stacks if "syscall.Nanosleep" in functions(stack, "app")]
    assert blocked and all(chain == ["main.block", *CHAIN] for chain in blocked)


def test_calls_between_go_and_c(stacks_of, with_c):
    back = ["main.back", "c_call"]
    assert whole_chains(stacks_of([with_c, "c", "callback", "thread"])) == sorted(2 * [
        ["c_call", *CHAIN], ["main.plain", *back, *back, *CHAIN], ["main.plain", *back, "c_start"]])


def test_samples_on_the_runtimes_own_stacks(stacks_of, with_c):
    stacks = stacks_of([with_c, "busy"], "profile-1999 { @[ustack(100)] = count(); }")
    assert share(stacks, INCOMPLETE) < 0.02
    in_chain = [" ".join(stack) for stack in stacks if own(stack)[-3:] == ["main.busy", *CHAIN]]
    for part in "`c_burn+", "[vdso]`", "`runtime.systemstack":
        assert any(part in text for text in in_chain), part


def test_pid_probes_in_a_stripped_program(record, dtanalyze, stripped):
    """Both probed functions of the runtime have an adapter of the same name."""
    capture = record("""pid$target::main.plain:entry, pid$target::main.middle:return,
                        pid$target::runtime.args:entry, pid$target::runtime.osinit:entry
                        { @[probefunc] = count(); }
                        pid$target::main.outer:entry { @modes[copyinstr(arg0, 5)] = sum(arg1); }""",
                     [stripped, "plain"])
    assert dtanalyze("-q", capture).rows == [["runtime.args", "1"], ["runtime.osinit", "1"],
                                             ["main.middle", "2"], ["main.plain", "2"],
                                             ["plain", "10"]]


def test_an_unknown_release_gets_one_note_and_no_names(bpf, dtrec, dtanalyze, stripped, tmp_path):
    """The runtime checks the table's magic number too, and so dies at once."""
    program, capture = tmp_path / "app", tmp_path / "c.dtr"
    program.write_bytes(re.sub(b"[\xf0\xf1](?=\xff\xff\xff\0\0\1\x08)", b"\xe0",
                               stripped.read_bytes()))
    program.chmod(0o755)
    result = dtrec("--tree", "-n", "syscall::write:entry { @[ustack()] = count(); }",
                   "-c", program, "-o", capture)
    assert result.stderr.count("its Go is older than 1.18 or not known") == 1
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert stacks and all(name.startswith("0x") for stack in stacks
                          for name in functions(stack, "app"))
