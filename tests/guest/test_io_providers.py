"""The io, fsinfo, ip, tcp and udp providers on each kernel, recording the whole machine."""

import errno
from pathlib import Path

import pytest

from harness import io_checks


@pytest.fixture(scope="module")
def recording(guest, workload, dtanalyze, tmp_path_factory):
    files = tmp_path_factory.mktemp("io")
    (files / "all.d").write_text(io_checks.PROGRAM)
    (files / "work.sh").write_text(f"""here=$PWD; cd /mnt/io
        {io_checks.script('$here')}
        head -c 40960 /dev/zero > late
        sync""")
    out = guest.run(f"""
        mkdir /mnt/io
        {guest.unpreempted} dtrec -s all.d -b 8m -c 'sh -e work.sh' -o out/io.dtr
        cp /mnt/io/printed out
        rm -r /mnt/io""", [*files.iterdir(), *map(workload, io_checks.WORKLOADS)], timeout=600).out
    return io_checks.Recording(dtanalyze, out / "io.dtr", "/mnt/io", (out / "printed").read_text())


@pytest.mark.parametrize("check", io_checks.PROVIDER_CHECKS + io_checks.SAMPLE_CHECKS)
def test_known_answers_in_a_guest(recording, check):
    check(recording)


def test_iosnoop_names_the_file_that_a_kernel_thread_writes_back(recording):
    rows = [row for row in recording.sample("iosnoop.d") if row[7] == "/mnt/io/late"]
    assert sum(int(row[5]) for row in rows) == 40960
    assert all(row[1].startswith("kworker") and row[2:4] == ["vda", "W"] for row in rows)


def test_the_device_is_described(recording):
    assert recording.ask("""io:::start /args[2]->fi_name == "direct"/ {
        printf("%s %s %s %d %d %s %s\\n", args[1]->dev_name, args[1]->dev_statname,
            args[1]->dev_pathname, args[1]->dev_major == getmajor(args[0]->b_edev),
            args[1]->dev_minor, args[2]->fi_fs, args[2]->fi_mount); exit(0); }""") == [
        ["vda", "vda", "/dev/vda", "1", "0", "ext4", "/mnt"]]


def test_every_wait_ends(recording):
    (_, ends), (_, starts) = sorted(recording.ask("""io:::wait-start, io:::wait-done
        /execname == "disk_work"/ { @[probename] = count(); }"""))
    assert starts == ends


def test_a_closed_port_refuses(recording):
    assert recording.ask("""tcp:::accept-refused {
        printf("%s %d\\n", args[2]->ip_daddr, args[4]->tcp_sport); }""") == [
        [talk.address, talk.closed_port] for talk in recording.talks]


def test_each_io_is_done_once_under_a_scheduler(guest, dtanalyze):
    """A write with O_SYNC has a cache flush behind it, so its request is completed twice."""
    result = guest.run("""
        echo mq-deadline > /sys/block/vda/queue/scheduler
        dd if=/dev/zero of=/mnt/blocks bs=4k count=50 conv=fsync
        dtrec --tree -n 'io:::start, io:::done' -o out/io.dtr -c 'sh -c "
            dd if=/mnt/blocks of=/dev/null bs=4k count=50 iflag=direct
            ./dd if=/dev/zero of=/mnt/blocks bs=4k count=20 oflag=direct,dsync conv=notrunc"'
        echo none > /sys/block/vda/queue/scheduler
        rm /mnt/blocks""", [Path("/bin/dd")])
    assert dtanalyze("--strict", "-qn", """io:::start, io:::done /args[2]->fi_name == "blocks"/ {
        @[probename, args[0]->b_flags & B_READ ? "R" : "W"] = count(); }""",
                     result.out / "io.dtr").rows == [
        ["done", "W", "20"], ["start", "W", "20"], ["done", "R", "50"], ["start", "R", "50"]]


def test_errors_merges_and_ram_disks_in_a_cgroup(guest, workload, dtanalyze):
    """The loop device fails once its 64 KiB of memory are full. A RAM disk has no requests."""
    result = guest.run("""
        echo mq-deadline > /sys/block/vda/queue/scheduler
        cat /sys/block/vda/stat
        mkdir /mnt/work /small /sys/fs/cgroup/inside
        mount -t tmpfs -o size=64k small /small
        truncate -s 1M /small/disk
        losetup /dev/loop0 /small/disk
        cat > work.sh <<'END'
        dd if=/dev/zero of=/dev/ram1 bs=4k count=1 oflag=direct
        echo $$ > /sys/fs/cgroup/inside/cgroup.procs
        dd if=/dev/zero of=/dev/ram0 bs=4k count=3 oflag=direct
        dd if=/dev/zero of=/dev/loop0 bs=4k count=20 oflag=direct
        here=$PWD; cd /mnt/work; $here/disk_work
END
        dtrec --cgroup /inside -n io:::done -c 'sh work.sh' -o out/io.dtr
        cat /sys/block/vda/stat
        echo none > /sys/block/vda/queue/scheduler
        losetup -d /dev/loop0
        umount -l /small
        rmdir /sys/fs/cgroup/inside
        rm -r /mnt/work""", [workload("disk_work")], timeout=300)
    rows = dtanalyze("--strict", "-qn", """io:::done
        /args[1]->dev_name != "vda" || args[2]->fi_name == "merged"/ {
        @[args[1]->dev_name, args[0]->b_error, args[0]->b_resid] = count(); }""",
                     result.out / "io.dtr").rows
    merged_writes = int(result.rows[-1][5]) - int(result.rows[0][5])
    assert merged_writes > 150
    # The loop driver passes its file's error on only in later releases, also within a series.
    assert int(rows[0][1]) in (errno.ENOSPC, errno.EIO)
    assert rows == [["loop0", rows[0][1], "4096", "1"], ["ram0", "0", "0", "3"],
                    ["loop0", "0", "0", "16"], ["vda", "0", "0", "200"]]
