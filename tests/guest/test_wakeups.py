"""The causes of wake-ups on each kernel, whose preempt counts differ, and with a disk."""

from harness import wakers


def test_each_wakeup_has_its_cause(guest, workload, dtanalyze, tmp_path):
    (tmp_path / "wakers.d").write_text(wakers.PROGRAM)
    out = guest.run("dtrec --tree -s wakers.d -c './wakers /mnt/w' -o out/w.dtr; rm /mnt/w",
                    [tmp_path / "wakers.d", workload("wakers")]).out
    seen = wakers.check(dtanalyze("-q", out / "w.dtr").rows)
    assert seen["by-disk disk nobody"] >= 1 and not seen["by-disk interrupt nobody"], seen


def test_switches_that_were_not_seen_are_reported(shared_guest, dtanalyze):
    """A thread that leaves the cgroup, sleeps and comes back has switches that no probe saw."""
    out = shared_guest("6.1").run("""
        cd /sys/fs/cgroup; mkdir away; cd -
        dtrec --cgroup /away -n on-cpu,off-cpu,proc:::exit -o out/away.dtr -c "sh -c '
            for group in away . away; do
                echo 0 > /sys/fs/cgroup/\\$group/cgroup.procs; sleep 0.1
            done; echo 0 > /sys/fs/cgroup/cgroup.procs'"
        rmdir /sys/fs/cgroup/away""").out
    assert "lost" in dtanalyze("--strict", "-q", out / "away.dtr", status=3).stderr
    dtanalyze("--strict", "-qn", "proc:::exit { @ = count(); }", out / "away.dtr")
