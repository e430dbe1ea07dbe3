"""The pid provider, on functions whose calls are known."""

import subprocess

import pytest

from harness.build import ROOT
from harness.process import run
from harness.talking import Talker

COUNT = "{ @[probefunc, probename] = count(); }"
WAYS = ["ten", "tail_call", "pointer_call", "jump_table", "split", "if_less", "yields", "resumes"]


def both(functions, module="a.out"):
    return ",".join(f"pid$target:{module}:{function}:{name}"
                    for function in functions for name in ("entry", "return"))


def counts(result):
    return {tuple(row[:-1]): int(row[-1]) for row in result.rows}


@pytest.fixture
def live(bpf, dtrec):
    return lambda program, command: dtrec("--tree", "--live", "-qn", program, "-c", command)


@pytest.fixture(scope="module")
def ways(record, workload):
    return record(both(WAYS + ["leaf"]), [workload("ways_out")])


@pytest.mark.parametrize("stripped", [False, True])
def test_every_way_out_fires_once(live, workload, tmp_path, stripped):
    program = workload("ways_out")
    if stripped:
        run("strip", "-o", tmp_path / "stripped", program)
        program = tmp_path / "stripped"
    result = live(both(WAYS) + COUNT, program)
    assert result.rows[0] == run(program).rows[0]
    assert sorted(result.rows[1:]) == sorted(
        [function, name, "100"] for function in WAYS for name in ("entry", "return"))


def test_ten_arguments(ways, dtanalyze):
    rows = dtanalyze("--strict", "-qn", 'pid$target:a.out:ten:entry { printf("' + "%d " * 10 +
                     '\\n", ' + ", ".join(f"arg{n}" for n in range(10)) + "); }", ways).rows
    assert rows == [f"{n} 1 2 3 4 5 6 7 8 -9".split() for n in range(100)]


def test_return_gives_offset_and_result(ways, dtanalyze):
    result = dtanalyze("-qn", "pid$target:a.out:if_less:return { @[arg0, arg1] = count(); }", ways)
    (branch, no_result, taken), (ret, seven, others) = result.rows
    assert (branch, no_result, taken, seven, others) == ("4", "0", "30", "7", "70")
    assert int(ret) > 4


def test_a_tail_call_gives_what_it_passes_on(ways, dtanalyze):
    result = dtanalyze("-qn", "pid$target:a.out:tail_call:return { @ = sum(arg3); }", ways)
    assert result.rows == [["5050"]]


def test_offsets(live, workload):
    result = live("pid$target::if_less:0, pid$target::if_less:4 { @[probename] = sum(arg0); }",
                  workload("ways_out"))
    assert result.rows[1:] == [["0", "4950"], ["4", "4950"]]
    result = live("pid$target::if_less: { @[probename] = count(); }", workload("ways_out"))
    assert sorted(int(row[1]) for row in result.rows[1:]) == [70, 70, 100, 100, 100, 100]


def test_an_offset_inside_an_instruction_matches_nothing(dtrec, workload):
    result = dtrec("-ln", "pid$target::if_less:1", "-c", workload("ways_out"), status=1)
    assert "does not match any probes" in result.stderr


def test_code_that_cannot_be_decoded_has_no_return_probe(dtrec, live, workload):
    result = dtrec("-ln", "pid$target::undecodable:return", "-c", workload("ways_out"), status=1)
    assert "cannot be placed safely: undecodable:return" in result.stderr
    assert live("pid$target::undecodable:entry { @ = count(); }",
                workload("ways_out")).rows[1] == ["100"]


def test_a_replay_knows_of_the_probes_that_were_left_out(record, dtanalyze, workload):
    capture = record("pid$target:a.out::return { @ = count(); }", [workload("ways_out")])
    assert "may undercount: the capture holds only" in dtanalyze("--strict", capture,
                                                                 status=3).stderr
    dtanalyze("--strict", "-n", "pid$target:a.out:if_less:return { @ = count(); }", capture)


def test_indirect_functions(live, workload):
    result = live("""pid$target:a.out:call_all:entry { self->on = 1; }
                     pid$target:libc:memset:entry /arg1 == 'x'/ { @["set"] = sum(arg2); }
                     pid$target:libc.so:strlen:entry /self->on/ { @[copyinstr(arg0)] = sum(1); }
                     pid$target:libc.so.6:strlen:return /self->on/ { @["length"] = sum(arg1); }""",
                  workload("ways_out"))
    assert result.rows[1:] == [["xxxxxxx", "100"], ["length", "700"], ["set", "700"]]


def test_a_program_survives_probes_on_all_of_libc(record, dtanalyze):
    capture = record(both([""], "libc"), ["sh", "-c", "x=$((6 * 7)); test $x = 42 && kill -0 $$"])
    result = dtanalyze("-qn", both(["kill", "__libc_start_main"], "libc") + COUNT, capture)
    assert counts(result) == {("kill", "entry"): 1, ("kill", "return"): 1,
                              ("__libc_start_main", "entry"): 1}


def test_32_bit_arguments(live, workload):
    result = live("pid$target:a.out:tick:entry, pid$target:libc:strtol:entry { @ = sum(arg2); }",
                  f"{workload('static_probes_32')} fork 0 0")
    assert result.rows == [["20"]]


def test_exceptions_pass_through(live, workload):
    result = live(both(["middle", "thrower"]) + COUNT, workload("throwing"))
    assert result.rows == [["25", "3825"], ["middle", "return", "75"], ["thrower", "return", "75"],
                           ["middle", "entry", "100"], ["thrower", "entry", "100"]]


def test_go_stacks_may_move(live, tmp_path):
    subprocess.run(["go", "build", "-o", tmp_path / "growing", ROOT / "tests/workloads/growing.go"],
                   env={"PATH": "/usr/bin:/bin", "GOCACHE": str(ROOT / "build/go")}, check=True)
    result = live(both(["main.descend"]) + "{ @[probename] = count(); }"
                  "pid$target::main.descend:entry { @depths = sum(arg0); }"
                  "pid$target::main.descend:return { @most = max(arg1); }", tmp_path / "growing")
    assert result.rows == [["501000"], ["entry", "2004"], ["return", "2004"],
                           ["501000"], ["125250"]]


def test_a_script_is_probed_in_its_interpreter(live, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/usr/bin/env sh\nkill -0 $$; kill -0 $$\n")
    script.chmod(0o755)
    assert live("pid$target:libc:kill:entry { @ = count(); }", script).rows == [["2"]]


def test_a_library_that_is_loaded_later(bpf, dtrec, dtanalyze, workload, tmp_path):
    capture = tmp_path / "late.dtr"
    with Talker("sh", "-c", f"read go; exec {workload('ways_out')} libm.so.6") as target, \
            dtrec.start("--tree", "-Z", "-n", "pid$target:libm:cos:entry { @ = count(); }",
                        "-p", str(target.pid), "-o", capture) as recorder:
        recorder.wait_for("matched 0 probes")
        target.say()
        recorder.wait_for("appeared while recording")
        assert [target.ask() for _ in range(3)] == ["1:1", "2:1", "3:1"]
        target.end()
        recorder.finish()
    result = dtanalyze(capture)
    assert result.rows == [["3"]]
    assert "libm.so.6:cos:entry was attached late" in result.stderr


@pytest.mark.parametrize("description, is_wider", [
    ("pid$target:a.out::entry", True), ("pid$target:ways_out:t*:return", True),
    ("pid$target::leaf:entry", True), ("pid$target:ways_out:leaf:entry", False)])
def test_a_wider_question_is_warned_of(ways, dtanalyze, description, is_wider):
    result = dtanalyze("--strict", "-qn", description + COUNT, ways, status=3 if is_wider else 0)
    assert ("is wider than what was recorded" in result.stderr) == is_wider


def test_a_narrower_question_is_not(record, dtanalyze, workload):
    capture = record("pid$target:a.out:t*:entry", [workload("ways_out")])
    result = dtanalyze("--strict", "-qn", "pid$target:a.out:ta*:entry" + COUNT, capture)
    assert counts(result) == {("tail_call", "entry"): 100}


def test_libraries_are_found_without_the_loaders_cache(bpf, dtrec, workload):
    result = run("unshare", "-m", "sh", "-c", 'mount --bind /dev/null /etc/ld.so.cache && "$@"',
                 "sh", dtrec.path, "-ln", "pid$target:libc*:getppid:entry", "-c",
                 workload("ways_out"))
    assert "getppid" in result.stdout


def test_no_such_process(dtrec):
    assert "there is no process 4194305" in dtrec("-ln", "pid4194305:::entry", status=1).stderr


def test_plan_counts_the_uprobes(dtrec, workload):
    result = dtrec("--plan", "-n", "pid$target::if_less:return", "-c", workload("ways_out"))
    assert "2 uprobes in ways_out, for pid " in result.stdout


def test_leaks_sample(record, dtanalyze, workload):
    result = dtanalyze("--strict", record(ROOT / "samples/leaks.d", [workload("leaky")]))
    leaks = {}
    for block in result.stdout.split(" bytes\n")[:-1]:
        *frames, size = block.split()
        if int(size) != 0:
            leaks[next(f for f in frames if f.startswith("leaky`")).split("+")[0]] = int(size)
    assert leaks == {"leaky`leak_plainly": 10000, "leaky`leak_zeroed": 1800,
                     "leaky`leak_grown": 5000}
