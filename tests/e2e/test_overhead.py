"""--overhead turns costly probes off and on again, and the capture says which and when."""

import json
import os
import signal

import pytest

from harness.talking import Talker

BUDGET = f"{3 / os.cpu_count():f}"  # 3% of one CPU
PROGRAM = "syscall::read:, syscall::write:, syscall::chdir:entry, proc:::create {}"
# A line makes it enter a directory and fork, or start or end a flood of reads and writes.
WORKER = """
    while read -r word; do
        case $word in
        flood) dd if=/dev/zero of=/dev/null bs=1 & ;;
        calm) kill $!; wait ;;
        *) cd "$word"; /bin/true ;;
        esac
        echo done
    done"""


@pytest.fixture(scope="module")
def capture(bpf, dtrec, tmp_path_factory):
    path = tmp_path_factory.mktemp("overhead") / "a.dtr"
    with Talker("sh", "-c", WORKER) as worker, \
            dtrec.start("--tree", "-p", worker.pid, "-n", PROGRAM, "--overhead", BUDGET,
                        "-o", path) as recorder:
        recorder.wait_for("matched")
        worker.ask("/usr")
        worker.ask("flood")
        recorder.wait_for("the probes on system calls are off")
        worker.ask("/etc")
        worker.ask("calm")
        recorder.wait_for("the probes on system calls are on again")
        worker.ask("/var")
        recorder.signal(signal.SIGINT)
        recorder.finish()
    return path


def test_the_costly_probes_are_off_for_a_while(capture, dtanalyze):
    entered = dtanalyze("--strict", "-qn", 'syscall::chdir:entry { trace(copyinstr(arg0)); }',
                        capture, status=3)
    assert entered.stdout.strip() == "/usr/var"
    assert "to keep within --overhead" in entered.stderr


def test_the_cheap_ones_stay_on_and_get_no_warning(capture, dtanalyze):
    forks = dtanalyze("--strict", "-qn", "proc:::create { @ = count(); }", capture)
    assert forks.rows == [["4"]] and not forks.stderr


def test_the_capture_says_when(capture, dtanalyze, dttool):
    shed = [loss for loss in json.loads(dttool("info", "--json", capture).stdout)["losses"]
            if loss["cause"] == "shed"]
    assert shed[0]["probe_count"] == 5 and shed[0]["until_ns"] - shed[0]["from_ns"] >= 2e9
    assert "of 5 probes of syscall from" in dttool("info", capture).stdout
    question = ("--strict", "-qn", "syscall::read:entry { @ = count(); }", capture)
    start, end = shed[0]["from_ns"], shed[0]["until_ns"]
    inside = dtanalyze("--from", f"{start + 500_000_000}ns", "--to", f"{end - 500_000_000}ns",
                       *question, status=3)
    assert not inside.rows and "--overhead" in inside.stderr
    assert "--overhead" not in dtanalyze("--to", f"{start}ns", *question, status=None).stderr


def test_a_budget_that_cannot_be_kept_is_reported(bpf, dtrec, tmp_path):
    """The idle recorder is over this budget by itself."""
    with Talker("cat") as idle, dtrec.start("--tree", "-p", idle.pid, "-n", "proc:::create {}",
                                            "--overhead", "0.00001",
                                            "-o", tmp_path / "a.dtr") as recorder:
        recorder.wait_for("turning more probes off would not help")
        recorder.signal(signal.SIGINT)
        recorder.finish()


def test_strace_pairs_no_entry_with_a_return_across_that_time(capture, dtanalyze, dttool):
    shed = json.loads(dttool("info", "--json", capture).stdout)["losses"]
    shed = [loss for loss in shed if loss["cause"] == "shed"][0]
    lines = dtanalyze("--strace", "--format", "json", capture).stdout.splitlines()
    calls = [call for call in map(json.loads, lines) if "ns" in call]
    assert calls and not [call for call in calls
                          if call["time_ns"] < shed["until_ns"] < call["time_ns"] + call["ns"]]


def test_a_budget_that_is_kept_changes_nothing(record, workload, dtanalyze):
    capture = record("syscall::: {} sched:::off-cpu, profile-99 { @[ustack()] = count(); }",
                     [workload("known_calls"), 1, 1, 1000], "--overhead", "100")
    calls = dtanalyze("--strict", "-qn", "syscall::getppid:entry { @ = count(); }", capture)
    assert calls.rows == [["1000"]]
