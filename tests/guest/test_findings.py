"""The staged incidents that need a cgroup's limits or a slow disk, in one recording."""

import re

from harness.findings import BLACKBOX, Summary, paste

# The guest's disk writes 16 MiB a second. awk runs until it has been throttled 12 times. The
# shell that then kills it joins its cgroup first, so that the last stall may be another's.
SCRIPT = """
    groups=/sys/fs/cgroup
    echo +cpu +memory > $groups/cgroup.subtree_control
    mkdir $groups/batch $groups/small
    echo 10000 100000 > $groups/batch/cpu.max
    echo 16M > $groups/small/memory.max
    cat > work.sh <<'END'
        batch=/sys/fs/cgroup/batch
        stalls() { awk '$1 == "nr_throttled" { print $2 }' $batch/cpu.stat; }
        awk 'BEGIN { while (1); }' & hog=$!
        until [ "$(cat /proc/$hog/comm)" = awk ]; do :; done
        echo $hog > $batch/cgroup.procs
        until [ "$(stalls)" -ge 12 ]; do sleep 0.1; done
        sh -c "echo \\$\\$ > $batch/cgroup.procs; kill $hog; exec sleep 0.1"
        sh -c 'echo $$ > /sys/fs/cgroup/small/cgroup.procs
               exec dd if=/dev/zero of=/dev/null bs=64M count=1'
        dd if=/dev/zero of=/mnt/journal bs=1M count=32 oflag=direct
END
    dtrec --tree -s blackbox.d -c 'sh work.sh' -o out/a.dtr
    rm /mnt/journal
    rmdir $groups/batch $groups/small || true"""


def test_throttling_an_oom_kill_and_a_slow_disk(shared_guest, tmp_path):
    out = shared_guest("6.12").run(SCRIPT, [BLACKBOX], timeout=400).out
    summary = Summary((out / "a.dtr").rename(tmp_path / "a.dtr"))

    kill = summary.find("out-of-memory", "dd")
    assert summary.findings[0]["pid"] == kill["pid"]
    assert "bs=64M" in kill["all"] and "cgroup: /small" in kill["all"]
    assert "read(0</dev/zero>" in paste(kill)
    assert "crash" not in [finding["rule"] for finding in summary.findings]

    throttling = summary.find("throttling", "awk")
    assert "CPU limit of cgroup /batch" in throttling["text"]
    assert re.search(r"awk \d+ throttled by its cgroup", paste(throttling))
    [cgroups] = [table["rows"] for table in summary.json["tables"] if table["panel"] == "cgroups"]
    assert [row["keys"] for row in cgroups if "Throttled" in row["values"]] == [["/batch"]]

    disk = summary.find("slow-disk", "dd")
    assert "write on disk vda" in disk["text"] and "file: /mnt/journal" in disk["all"]
    assert "/mnt/journal" in paste(disk)
