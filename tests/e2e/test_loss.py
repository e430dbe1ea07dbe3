"""Lost events are counted by probe, and only the questions that they can touch are warned."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from harness.process import command_line, wait_until
from harness.talking import Talker

CALLS = 20000
PROGRAM = ('syscall::getppid:entry, syscall::dup:entry /execname == "known_calls"/ {} '
           "syscall::sync:entry, syscall::umask:entry {}")


def record_while_stopped(dtrec, path, program, first, flood):
    """Runs `first`, and then `flood` while the recorder is stopped and so empties no ring."""
    script = f"{first}; kill -STOP $PPID; {flood}; echo flooded"
    with dtrec.start("--tree", "-b", "64k", "-n", program, "-o", path,
                     "-c", command_line(["sh", "-c", script])) as recorder:
        recorder.wait_for("flooded\n")
        recorder.signal(signal.SIGCONT)
        recorder.finish()
    return path


@pytest.fixture(scope="module")
def capture(bpf, dtrec, workload, tmp_path_factory):
    return record_while_stopped(dtrec, tmp_path_factory.mktemp("loss") / "a.dtr", PROGRAM,
                                "umask 22", f"{workload('known_calls')} 1 1 {CALLS}")


def fired(dttool, capture):
    shown = json.loads(dttool("info", "--json", capture).stdout)
    return {probe["function"]: (probe["events"] + probe["lost"], probe["lost"] > 0)
            for probe in shown["probes"] if probe["events"] or probe["lost"]}


def test_each_probes_events_and_losses_add_up(capture, dttool):
    counts = fired(dttool, capture)
    assert counts["getppid"] == (CALLS, True) and counts["dup"] == (CALLS // 10, True)
    assert not counts["umask"][1]
    assert "events of syscall:vmlinux:dup:entry on CPU" in dttool("verify", capture,
                                                                  status=3).stdout


def test_only_a_question_that_the_loss_can_touch_is_warned(capture, dtanalyze):
    assert not dtanalyze("--strict", "-qn", "syscall::umask:entry { @ = count(); }", capture).stderr
    result = dtanalyze("--strict", "-qn",
                       'syscall::dup:entry /execname == "known_calls"/ { @ = count(); }', capture,
                       status=3)
    lost = sum(int(line.split()[1]) for line in result.stderr.splitlines() if " lost on " in line)
    assert int(result.stdout) + lost == CALLS // 10


def test_a_cut_keeps_each_loss_with_its_probe(capture, dttool, tmp_path):
    dttool("cut", "--probe", "syscall::dup:entry", "-o", tmp_path / "dup.dtr", capture)
    assert fired(dttool, tmp_path / "dup.dtr") == {"dup": (CALLS // 10, True)}
    dttool("cut", "--probe", "syscall::umask:entry", "-o", tmp_path / "umask.dtr", capture)
    dttool("verify", tmp_path / "umask.dtr")


def test_a_probe_that_processes_share_is_lost_for_all_of_them(bpf, dtrec, dtanalyze, dttool,
                                                              workload, tmp_path):
    program = shutil.copy(workload("static_probes"), tmp_path)
    path = tmp_path / "a.dtr"
    with Talker(program, "serve") as server:
        server.ask()
        with dtrec.start("--tree", "-p", server.pid, "-b", "32k", "-o", path,
                         "-n", "demo*:::tick") as recorder:
            recorder.wait_for("matched")
            recorder.signal(signal.SIGSTOP)
            status = Path(f"/proc/{recorder.pid}/status")
            wait_until(lambda: "T (stopped)" in status.read_text(), "the recorder to stop")
            for _ in range(3000):
                server.ask()
            recorder.signal(signal.SIGCONT)
            server.end()
            recorder.finish()
    shown = json.loads(dttool("info", "--json", path).stdout)
    assert {loss["probe"].split(":")[0] for loss in shown["losses"]} == {"demo*"}
    assert shown["events"] + shown["lost"] == 3000
    assert " lost on " in dtanalyze("-qn", "demo*:::tick { @ = count(); }", path).stderr
