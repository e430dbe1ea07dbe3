"""Wake-ups and signals say who caused them, wherever they fire, and name no outsider."""

import os
import signal
from pathlib import Path

from harness import wakers
from harness.process import wait_until


def test_each_wakeup_has_its_cause(record, dtanalyze, workload):
    wakers.check(dtanalyze("--strict", "-q", record(wakers.PROGRAM, [workload("wakers")])).rows)


def test_an_outsider_is_a_pid_and_no_more(bpf, dtrec, dtanalyze, tmp_path):
    capture, mark = tmp_path / "outside.dtr", tmp_path / "pid"
    (tmp_path / "wait.sh").write_text(f"echo $$ > {mark}; exec sleep 100")
    program = r"""
        sched:::wakeup, proc:::signal-send /execname == "<outside>" && pid == $1/ {
            printf("%s %d %d %d %s\n", probename, args[1]->pr_pid, ppid, (int)uid, execargs); }
        proc:::signal-send /pid == $1/ { trace(cwd); }
        proc:::signal-send /pid == $1/ { stack(); }
        proc:::signal-send /pid == $1/ { ustack(); }"""
    with dtrec.start("--tree", "-qn", program, "-o", capture, "-c", f"sh {tmp_path}/wait.sh",
                     str(os.getpid())) as recorder:
        wait_until(lambda: mark.exists() and mark.read_text(), "the command to start")
        pid = mark.read_text().strip()
        wait_until(lambda: "(sleep) S" in Path(f"/proc/{pid}/stat").read_text(), "it to sleep")
        os.kill(int(pid), signal.SIGTERM)
        recorder.finish()
    result = dtanalyze("-q", capture)
    assert {tuple(row) for row in result.rows} == {
        (name, pid, "0", "-1", "<outside>") for name in ("wakeup", "signal-send")}
    assert "skipped" in result.stderr


def test_a_thread_arrives_on_a_cpu_between_any_two_departures(record, dtanalyze):
    program = """sched:::on-cpu, sched:::off-cpu {
        @[self->turn && self->was_on == (probename == "on-cpu")] = count();
        self->turn = 1; self->was_on = probename == "on-cpu"; }"""
    program = "self int turn, was_on; " + program
    capture = record(program, ["sh", "-c", "seq 3000 | sed s/.*/0.0001/ | xargs -n 30 -P 4 sleep"])
    result = dtanalyze("-q", capture)
    assert [row[0] for row in result.rows] == ["0"] or "lost" in result.stderr
