"""The analyzer's memory follows what a program keeps, and a capture's own program has a limit."""

import sys

import pytest

from harness.process import run

CALLS = 5000
PROBE = "syscall::getppid:entry"
COMMAND = [sys.executable, "-Sc", f"import os\nfor _ in range({CALLS}): os.getppid()"]
LONG = "x" * 2000
PATHS = pytest.mark.parametrize("path", ["auto", "ordered"])


@pytest.fixture(scope="module")
def calls(record):
    return record(PROBE + " { @ = count(); }", COMMAND, "-q")


@pytest.fixture
def peak(release, tmp_path):
    def megabytes(*words):
        run("/usr/bin/time", "-f", "%M", "-o", tmp_path / "peak", release("dtanalyze").path,
            "-o", "/dev/null", *words)
        return int((tmp_path / "peak").read_text()) / 1024
    return megabytes


@pytest.mark.parametrize("view", ["text", "json", "csv", "diff"])
def test_a_distribution_costs_only_the_buckets_in_use(calls, peak, view):
    program = PROBE + " { @[timestamp] = lquantize(timestamp % 60000, 0, 60000, 1); }"
    words = ["--diff", calls] if view == "diff" else ["--format", view]
    assert peak("-qn", program, *words, calls) < 64


@pytest.mark.parametrize("view", ["text", "folded"])
def test_a_comparison_is_not_held_whole(calls, peak, view):
    keys = ", ".join(['strjoin("%s", "")' % LONG] * 10)  # 100 MB of output
    program = PROBE + " { @[timestamp, %s] = count(); }" % keys
    assert peak("-x", "strsize=4k", "-qn", program, "--format", view, "--diff", calls, calls) < 64


@PATHS
@pytest.mark.parametrize("program", [
    PROBE + " { @[timestamp] = percentile(timestamp, 50); }",
    PROBE + ' { @[strjoin("%s", lltostr(timestamp))] = count(); }' % LONG,
    PROBE + ' { seen[timestamp] = strjoin("%s", lltostr(timestamp)); }' % LONG,
    PROBE + " { seen[%s] = 1; }" % ", ".join(["timestamp"] * 30),
    "struct big { char b[999]; }; struct big all[int64_t];"
    + PROBE + " { all[timestamp].b[0] = 1; }",
    PROBE + ' { speculate(speculation()); printf("%s"); }' % LONG,
    "char fixed[3000000]; BEGIN { fixed[0] = 1; }",
], ids=["aggregation", "key", "string", "array", "struct", "speculation", "global"])
def test_every_kind_of_state_counts_against_the_limit(calls, dtanalyze, program, path):
    words = "-x", "strsize=4k", "-x", "nspec=9999", "--path", path, "-qn", program, calls
    assert "--memory-limit" in dtanalyze("--memory-limit", "1m", *words, status=1).stderr
    dtanalyze("--memory-limit", "64m", "-o", "/dev/null", *words)


@pytest.mark.parametrize("program", [
    ' { this->s = speculation(); speculate(this->s); printf("%s"); }' % LONG
    + PROBE + " { discard(this->s); }",
    " { @[timestamp] = percentile(timestamp, 50); trunc(@); }",
], ids=["speculation", "aggregation"])
def test_state_that_was_dropped_no_longer_counts(calls, dtanalyze, program):
    dtanalyze("--memory-limit", "1m", "-x", "strsize=4k", "-qn", PROBE + program, calls)


def test_the_limit_holds_for_the_summary_too(calls, dtanalyze):
    refused = dtanalyze("--memory-limit", "1k", "--summary", calls, status=1)
    assert "--memory-limit" in refused.stderr
    assert dtanalyze("--memory-limit", "64m", "--summary", calls).stdout == \
        dtanalyze("--summary", calls).stdout


def test_only_the_user_can_raise_the_limit_of_a_captures_own_program(record, dtanalyze):
    program = ("#pragma D option dynvarsize=100g\n#pragma D option aggsize=100g\n"
               "struct big { char b[60000]; }; struct big all[int64_t];"
               + PROBE + " { all[timestamp].b[0] = 1; @ = count(); }")
    capture = record(program, COMMAND, "-q")
    for refused in (dtanalyze(capture, status=1),
                    dtanalyze("-", input=capture.read_bytes(), status=1)):
        assert "own program needs more than" in refused.stderr
        assert "--memory-limit" in refused.stderr
    assert dtanalyze("--memory-limit", "1g", capture).rows == [[str(CALLS)]]


@pytest.fixture(scope="module")
def threads(record):
    """join() returns before its thread has called exit(), which the process's end would prevent."""
    source = ("import os, threading, time\nfor _ in range(1500):\n"
              " t = threading.Thread(target=os.getppid); t.start(); t.join(); time.sleep(0.0005)\n"
              "while len(os.listdir('/proc/self/task')) > 1: time.sleep(0.001)")
    return record(PROBE + ", syscall::exit:entry, proc:::lwp-exit { @ = count(); }",
                  [sys.executable, "-Sc", source], "-q")


@pytest.mark.parametrize("variable", ["self->kept", "self->kept[7]"])
def test_a_thread_that_exits_gives_its_variables_back(threads, dtanalyze, variable):
    program = ("struct big { char b[9000]; }; self struct big %s;"
               % variable[6:].replace("7", "int")
               + PROBE + ", syscall::exit:entry { %s.b[0]++; }" % variable
               + "syscall::exit:entry { @ = sum(%s.b[0]); }" % variable)
    assert dtanalyze("--memory-limit", "4m", "-qn", program, threads).rows == [["3000"]]


@PATHS
def test_a_dying_thread_can_still_read_its_variables(threads, dtanalyze, path):
    program = "syscall::exit:entry { self->x = 1; } proc:::lwp-exit { @ = sum(self->x); }"
    assert dtanalyze("--path", path, "-qn", program, threads).rows == [["1500"]]
