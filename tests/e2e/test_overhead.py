"""--overhead turns costly probes off and on again, and the capture says which and when."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.process import wait_until
from harness.talking import Talker

# The hooks also cost what other processes make them, so probes may go off at any time. The tests
# therefore judge each action by the times that the capture gives.
BUDGET = f"{3 / os.cpu_count():f}"  # 3% of one CPU
PROGRAM = "syscall::read:, syscall::write:, syscall::chdir:entry, proc:::create, udp:::receive {}"
WORKER = """
import os, socket, subprocess, sys
for word in map(str.strip, sys.stdin):
    if word == "flood":
        flood = subprocess.Popen(["setpriv", "--pdeathsig=KILL", "dd", "if=/dev/zero",
                                  "of=/dev/null", "bs=128k"])
    elif word == "calm":
        flood.kill()
        flood.wait()
    elif word == "bind":
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind(("127.0.0.1", 0))
    elif word == "send":
        socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", server.getsockname())
        server.recv(1)
    else:
        os.chdir(word)
        subprocess.run("true")
    print(flush=True)
"""


def changes(recorder):
    """How often the probes on system calls have gone off, and how often on again."""
    notes = recorder.so_far().stderr
    return notes.count("system calls are off"), notes.count("system calls are on again")


def hooks_calls(recorder):
    def text(path):
        try:
            return path.read_text()
        except FileNotFoundError:
            return ""
    return any("sys_enter" in text(path)
               for path in Path(f"/proc/{recorder.popen.pid}/fdinfo").iterdir())


def shed_spans(dttool, path):
    losses = json.loads(dttool("info", "--json", path).stdout)["losses"]
    return [loss for loss in losses if loss["cause"] == "shed"]


@pytest.fixture(scope="module")
def shed(bpf, dtrec, dtanalyze, dttool, tmp_path_factory):
    """The rings hold the whole flood, so that a slow drain loses no event of the cheap probes."""
    folder = tmp_path_factory.mktemp("overhead")
    path, actions = folder / "a.dtr", {}

    def act(word):
        began = time.monotonic_ns()
        worker.ask(word)
        actions[word] = began, time.monotonic_ns()

    def enter():
        (folder / str(len(actions))).mkdir()
        act(str(folder / str(len(actions))))

    def acted_while_off():
        off, on = changes(recorder)
        if off == on:
            return False
        enter()
        worker.ask("bind")
        return not hooks_calls(recorder) and changes(recorder) == (off, on)

    with Talker(sys.executable, "-Sc", WORKER) as worker:
        worker.ask("bind")
        with dtrec.start("--tree", "-p", worker.pid, "-n", PROGRAM, "--overhead", BUDGET,
                         "-b", "64m", "-o", path) as recorder:
            recorder.wait_for("matched")
            enter()
            worker.ask("flood")
            wait_until(acted_while_off, "a time without the probes on system calls")
            returns = changes(recorder)[0]
            worker.ask("calm")
            wait_until(lambda: changes(recorder)[1] >= returns, "the probes to come back")
            enter()
            act("send")
            recorder.signal(signal.SIGINT)
            notes = recorder.finish().stderr
    start = int(dtanalyze("-qn", "BEGIN { trace(timestamp); exit(0); }", path).stdout)
    actions = {word: (began - start, ended - start) for word, (began, ended) in actions.items()}
    spans = [(loss["from_ns"], loss["until_ns"]) for loss in shed_spans(dttool, path)
             if loss["probe_count"] == 5]
    return SimpleNamespace(path=path, sent=actions.pop("send"), entered=actions, spans=spans,
                           notes=notes)


def window(start, end):
    return "--from", f"{start}ns", "--to", f"{end}ns"


def test_the_costly_probes_are_off_exactly_when_the_capture_says(shed, dtanalyze):
    result = dtanalyze("--strict", "-qn",
                       r'syscall::chdir:entry { printf("%s\n", copyinstr(arg0)); }', shed.path,
                       status=3)
    assert "to keep within --overhead" in result.stderr
    recorded = set(result.stdout.split())
    inside = {name for name, (began, ended) in shed.entered.items()
              if any(start <= began and ended <= end for start, end in shed.spans)}
    outside = {name for name, (began, ended) in shed.entered.items()
               if all(ended < start or end < began for start, end in shed.spans)}
    assert outside <= recorded and not inside & recorded and recorded < set(shed.entered)


def test_the_cheap_ones_stay_on_and_get_no_warning(shed, dtanalyze):
    forks = dtanalyze("--strict", "-qn", "proc:::create { @ = count(); }", shed.path, status=None)
    if "sched_wakeup_new" in shed.notes or "sched_process_fork" in shed.notes:
        assert forks.status == 3
    else:
        assert forks.rows == [[str(len(shed.entered) + 1)]] and not forks.stderr


def test_the_capture_says_when(shed, dtanalyze, dttool):
    start, end = shed.spans[0]
    assert end - start >= 2e9
    assert "of 5 probes of syscall from" in dttool("info", shed.path).stdout
    question = ("--strict", "-qn", "syscall::read:entry { @ = count(); }", shed.path)
    inside = dtanalyze(*window(start + 500_000_000, end - 500_000_000), *question, status=3)
    assert not inside.rows and "--overhead" in inside.stderr
    assert "--overhead" not in dtanalyze("--to", f"{start}ns", *question, status=None).stderr


def test_a_socket_that_was_bound_meanwhile_is_known_afterwards(shed, dtanalyze):
    question = ("--strict", "-qn", "udp:::receive { @ = count(); }", shed.path)
    assert "--overhead" in dtanalyze(*window(*shed.spans[0]), *question, status=3).stderr
    later = dtanalyze(*window(*shed.sent), *question, status=None)
    assert later.rows == [["1"]] or "--overhead" in later.stderr


def test_why_does_not_explain_a_time_without_switches(bpf, dtrec, dtanalyze, dttool, tmp_path):
    """The shell is last seen to block in its read, and nothing shows that it ran later."""
    path = tmp_path / "a.dtr"
    script = ("read word; timeout 300 yes | dd bs=1 | dd bs=1 of=/dev/null & "
              "read word; kill $!; echo; read word")
    with Talker("sh", "-c", script) as worker, \
            dtrec.start("--tree", "-p", worker.pid, "-n", "sched:::wakeup, sched:::o*-cpu {}",
                        "--overhead", "0.00001", "-o", path) as recorder:
        recorder.wait_for("matched")
        worker.say()
        recorder.wait_for("the probes on tracepoint sched_switch are off")
        worker.ask()
        recorder.signal(signal.SIGINT)
        recorder.finish()
    span = [loss for loss in shed_spans(dttool, path) if loss["probe_count"] == 2][0]
    answer = dtanalyze("--why", worker.pid, "--format", "json",
                       *window(span["from_ns"], span["until_ns"]), path)
    assert [step["kind"] for step in json.loads(answer.stdout)["steps"]] == ["unknown"]


def test_a_budget_that_cannot_be_kept_is_reported(bpf, dtrec, tmp_path):
    """The idle recorder is over this budget by itself."""
    with Talker("cat") as idle, dtrec.start("--tree", "-p", idle.pid, "-n", "proc:::create {}",
                                            "--overhead", "0.00001",
                                            "-o", tmp_path / "a.dtr") as recorder:
        recorder.wait_for("turning more probes off would not help")
        recorder.signal(signal.SIGINT)
        recorder.finish()


def test_strace_pairs_no_entry_with_a_return_across_that_time(shed, dtanalyze):
    lines = dtanalyze("--strace", "--format", "json", shed.path).stdout.splitlines()
    calls = [call for call in map(json.loads, lines) if "ns" in call]
    assert calls and not [call for call in calls for _, end in shed.spans
                          if call["time_ns"] < end < call["time_ns"] + call["ns"]]


def test_a_budget_that_is_kept_changes_nothing(record, workload, dtanalyze):
    capture = record("syscall::: {} sched:::off-cpu, profile-99 { @[ustack()] = count(); }",
                     [workload("known_calls"), 1, 1, 1000], "--overhead", "100")
    calls = dtanalyze("--strict", "-qn", "syscall::getppid:entry { @ = count(); }", capture)
    assert calls.rows == [["1000"]]
