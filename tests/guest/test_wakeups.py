"""The causes of wake-ups on each kernel, whose preempt counts differ, and with a disk."""

from harness import wakers


def test_each_wakeup_has_its_cause(guest, workload, dtanalyze, tmp_path):
    (tmp_path / "wakers.d").write_text(wakers.PROGRAM)
    out = guest.run("dtrec --tree -s wakers.d -c './wakers /mnt/w' -o out/w.dtr; rm /mnt/w",
                    [tmp_path / "wakers.d", workload("wakers")]).out
    seen = wakers.check(dtanalyze("-q", out / "w.dtr").rows)
    assert seen["by-disk disk nobody"] >= 1 and not seen["by-disk interrupt nobody"], seen
