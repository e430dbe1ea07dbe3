"""USDT probes, in a program whose probes are known."""

import shutil
import signal

import pytest

from harness.process import run, wait_until
from harness.talking import Talker


@pytest.fixture
def program(workload, tmp_path):
    """A copy, since a probe on a file as a whole would reach other tests' processes."""
    return shutil.copy(workload("static_probes"), tmp_path)


@pytest.fixture(scope="module", params=["static_probes", "static_probes_32"])
def operands(request, record, workload):
    return record("demo$target::: {} demo$target:::text { trace(copyinstr(arg0)); }",
                  [workload(request.param), "operands"])


def arguments(dtanalyze, capture, name, count):
    listed = ", ".join(f"(int64_t)args[{n}]" for n in range(count))
    result = dtanalyze("--strict", "-qn",
                       f'demo$target:::{name} {{ printf("{"%d " * count}\\n", {listed}); }}',
                       capture)
    return [[int(word) for word in row] for row in result.rows]


def test_one_probe_at_many_sites(operands, dtanalyze):
    assert arguments(dtanalyze, operands, "many-sites", 1) == [[1], [20], [-300]]


def test_twelve_arguments(operands, dtanalyze):
    assert arguments(dtanalyze, operands, "twelve", 12) == [[*range(1, 11), -11, 12]]


def test_text_that_is_not_resident(operands, dtanalyze):
    result = dtanalyze("-qn", 'text { printf("%s", copyinstr(arg0)); }', operands)
    assert result.stdout.strip() == "never read by the program"


def test_symbols_indexes_parts_and_constants(record, dtanalyze, program):
    capture = record("places", [program, "operands"])
    assert arguments(dtanalyze, capture, "places", 8) == [[-70000, 5, -40, 0x12, -16, -9, 16, 10]]


def test_an_argument_without_its_symbol_is_named(dtrec, record, dtanalyze, program):
    run("strip", program)
    result = dtrec("--plan", "-n", "demo$target:::places", "-c", program)
    assert "far_away(%rip)" in result.stderr and "cannot be located" in result.stderr
    capture = record("places", [program, "operands"])
    assert dtanalyze("-qn", "places { trace(arg5); }", capture).rows == [["-9"]]
    refused = dtanalyze("-qn", "places { trace(arg0); }", capture, status=1)
    assert "could not locate this argument" in refused.stderr


@pytest.mark.parametrize("one, every", [
    ("demo$target:::tick", "demo*:::tick"), ("demo$target:::tick", "tick"),
    ("pid$target:a.out:main:return", "pid*:a.out:main:return")])
def test_one_process_does_not_pass_for_all(record, dtanalyze, program, one, every):
    capture = record(one, [program, "fork", "2", "7"])
    dtanalyze("--strict", "-qn", one + "{ @ = count(); }", capture)
    result = dtanalyze("--strict", "-qn", every + "{ @ = count(); }", capture, status=3)
    assert "takes in any process, and the recording asked for" in result.stderr


def test_a_wider_question_is_warned_of(record, dtanalyze, program):
    result = dtanalyze("-qn", "demo*::: { @ = count(); }", record("twelve", [program, "operands"]))
    assert "holds only 1 of the 5 probes" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("flags", [["-n", "demo$target:::tick"], ["-n", "tick", "-x", "byfile"]])
def test_the_semaphore_drops(bpf, dtrec, program, tmp_path, number, flags):
    with Talker(program, "serve") as target:
        assert (target.hear(), target.ask()) == ("ready", "1:0")
        with dtrec.start("--tree", *flags, "-p", str(target.pid), "-o", tmp_path / "c") as recorder:
            recorder.wait_for("matched 1 probe")
            assert target.ask() == "2:1"
            recorder.signal(number)
            recorder.finish(status=None)
        wait_until(lambda: target.ask().endswith(":0"), "the semaphore to drop")
        target.end()


def test_a_process_outside_the_scope_is_untouched(bpf, dtrec, program, tmp_path):
    with Talker(program, "serve") as inside, Talker(program, "serve") as outside:
        assert inside.hear() == outside.hear() == "ready"
        with dtrec.start("--tree", "-n", "demo*:::tick", "-p", str(inside.pid),
                         "-o", tmp_path / "c") as recorder:
            recorder.wait_for("matched 1 probe")
            assert (inside.ask(), outside.ask()) == ("1:1", "1:0")


def test_by_file_new_processes_miss_nothing(record, dtanalyze, program):
    capture = record('demo*:::tick /probeprov == strjoin("demo", lltostr(pid))/'
                     "{ @[probeprov, pid] = count(); }", [program, "fork", "20", "7"],
                     "-x", "byfile")
    rows = dtanalyze("--strict", "-q", capture).rows
    assert len(rows) == 20 and all(row == [f"demo{row[1]}", row[1], "7"] for row in rows)
    assert dtanalyze("-qn", rows[3][0] + ":::tick { @ = count(); }", capture).rows == [["7"]]


def test_every_process_keeps_its_text(record, dtanalyze, program):
    capture = record('demo*:::text { printf("%s\\n", copyinstr(arg0)); }',
                     [program, "texts", "3"], "-x", "byfile")
    assert dtanalyze("-q", capture).stdout.split("\n")[:3] == ["never read by the program"] * 3


def test_otherwise_their_lateness_is_said(record, dtanalyze, program):
    capture = record("tick { @ = count(); }", [program, "fork", "2", "7"])
    assert "attached late" in dtanalyze("--strict", capture, status=3).stderr


@pytest.mark.parametrize("description", ["tick", "demo[0-9]*:::tick"])
def test_processes_that_start_later(bpf, dtrec, dtanalyze, program, tmp_path, description):
    capture = tmp_path / "late.dtr"
    script = f"read go; head -1 | {program} serve; {program} serve; true"
    with Talker("sh", "-c", script) as shell, \
            dtrec.start("--tree", "-Z", "-n", description + "{ @[probeprov, pid] = count(); }",
                        "-p", str(shell.pid), "-o", capture) as recorder:
        recorder.wait_for("matched 0 probes")
        assert shell.ask() == "ready"
        recorder.wait_for("appeared while recording")
        assert (shell.ask(), shell.hear()) == ("1:1", "ready")
        wait_until(lambda: shell.ask().endswith(":1"), "the second process to be attached")
        assert shell.ask().endswith(":1")
        shell.end()
        recorder.finish()
    rows = dtanalyze("-q", capture).rows
    assert [row[0] for row in rows] == [f"demo{row[1]}" for row in rows]
    assert [row[2] for row in rows] == ["1", "2"]


def test_a_named_process_beside_a_wildcard(record, dtanalyze, program):
    capture = record('demo$target:::many-sites { @["one"] = count(); }'
                     'demo*:::many-sites { @["all"] = count(); }', [program, "operands"])
    assert dtanalyze("--strict", "-q", capture).rows == [["all", "3"], ["one", "3"]]


def test_a_damaged_note_costs_only_itself(record, dtanalyze, program):
    with open(program, "r+b") as file:
        file.seek(file.read().index(b"demo\0twelve\0") - 24)
        file.write(b"\x01\x10")
    capture = record("demo$target::: { @[probename] = count(); }", [program, "operands"])
    assert dtanalyze("-q", capture).rows == [["places", "1"], ["text", "1"], ["many-sites", "3"]]


@pytest.mark.parametrize("description", ["syscall:::", "read:entry", "BEGIN, tick-1s"])
def test_other_descriptions_look_into_no_process(release, description, tmp_path):
    run("strace", "-o", tmp_path / "calls", "-e", "trace=openat", release("dtrec").path,
        "--plan", "-n", description)
    calls = (tmp_path / "calls").read_text()
    assert "/sys/kernel/btf" in calls and "/maps" not in calls
