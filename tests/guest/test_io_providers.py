"""The io, fsinfo, ip, tcp and udp providers on 6.1 and 6.12, recording the whole machine."""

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
    out = guest.run("""
        mkdir /mnt/io
        dtrec -s all.d -b 8m -c 'sh -e work.sh' -o out/io.dtr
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


def test_a_closed_port_refuses(recording):
    assert recording.ask("""tcp:::accept-refused {
        printf("%s %d\\n", args[2]->ip_daddr, args[4]->tcp_sport); }""") == [
        [talk.address, talk.closed_port] for talk in recording.talks]
