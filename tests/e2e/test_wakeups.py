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
