"""The guest is the machine that the other tests here take it for."""

from pathlib import Path

import pytest

from harness.guest.kernels import SERIES


def test_kernel_disk_loopback_and_cgroups(guest):
    result = guest.run("""
        uname -r | cut -d. -f1,2
        nproc
        awk '$2 == "/mnt" || $2 == "/sys/fs/cgroup" { print $3 }' /proc/mounts
        ls /sys/class/net
        ping -c 1 127.0.0.1 >/dev/null
    """)
    series, *rest = result.stdout.split()
    assert series == guest.series or (guest.series == "newest" and series not in SERIES)
    assert rest == ["2", "cgroup2", "ext4", "lo"]


def test_files_and_status_cross_both_ways(guest, tmp_path):
    data = bytes(range(256)) * 4099
    (tmp_path / "data").write_bytes(data)
    result = guest.run("./cp data out/copy; echo said >&2; exit 7",
                       [tmp_path / "data", Path("/bin/cp")], status=7)
    assert (result.out / "copy").read_bytes() == data
    assert result.stderr == "said\n"


def test_a_failed_command_fails_the_script(guest):
    with pytest.raises(AssertionError, match="status 1, expected 0"):
        guest.run("false; true")
