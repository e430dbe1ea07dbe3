"""The service from the .deb, under systemd in a guest: make test-packages.

The tests share one boot. Each starts with the service stopped and its directory empty.
"""

import os
import re
import sys

import pytest

from harness.build import RELEASE, ROOT
from harness.guest import kernels
from harness.guest.debian import DebianGuest
from harness.process import run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")

DEBS = sorted(RELEASE.glob("deb/*.deb"))
DIRECTORY = "/var/lib/dtrec"
# Each process that is named `mark` calls uname() once.
MARKS = 'syscall::uname:entry /execname == "mark"/ { @ = count(); }'

PRELUDE = """
trap '[ $? = 0 ] || journalctl -n 40 -u dtrec >&2' EXIT
await() {
    for _ in $(seq 600); do
        ! eval "$1" || return 0
        sleep 0.2
    done
    echo "never true: $1" >&2
    return 1
}
property() { systemctl show --value -p "$1" dtrec; }
is_running() { [ "$(property SubState)" = running ]; }
files() { find /var/lib/dtrec -name '*.dtr' | wc -l; }
snapshot() { before=$(files); systemctl reload dtrec; await '[ $(files) -gt $before ]'; }
# Emulated, the shipped script takes long to start, so most tests record one probe.
configure() {
    echo 'syscall::uname:entry {}' >/etc/uname.d
    printf 'DTREC_SCRIPT=/etc/uname.d\\nDTREC_OPTIONS=%s\\n' "$1" >/etc/default/dtrec
}
log() { journalctl --sync; journalctl -u dtrec -o cat --since "$began"; }
"""

INSTALL = """
dpkg --install *.deb
cp /bin/uname /usr/local/bin/mark
mkdir /etc/systemd/system/dtrec.service.d
printf '[Service]\\nRestartSec=1\\nTimeoutSec=600\\n' >/etc/systemd/system/dtrec.service.d/time.conf
systemctl daemon-reload
"""

RESET = """
systemctl stop dtrec
! mountpoint -q /var/lib/dtrec || umount /var/lib/dtrec
rm -rf /var/lib/dtrec /etc/default/dtrec
began=$(date '+%F %T.%6N')
"""


@pytest.fixture(scope="module", params=kernels.SERIES)
def debian(request):
    """It has only what the packages depend on, so an undeclared need shows."""
    depends = ",".join(run("dpkg-deb", "--field", deb, "Depends").stdout for deb in DEBS)
    with DebianGuest(request.param, re.findall(r"\blib[\w.+-]+", depends)) as guest:
        guest.run(INSTALL, DEBS, timeout=600)
        yield guest


@pytest.fixture
def shell(debian):
    return lambda script, files=(): debian.run(PRELUDE + RESET + script, files, timeout=600)


def test_installing_starts_nothing(debian):
    result = debian.run("""cat /proc/1/comm
        systemd-analyze verify --man=no dtrec.service
        systemctl show --value -p ActiveState -p UnitFileState dtrec""")
    assert (result.stdout.split(), result.stderr) == (["systemd", "inactive", "disabled"], "")


def test_as_shipped_it_starts_and_writes_a_window_on_reload(shell):
    """Only the CPU budget is lifted: an emulated CPU would exceed it."""
    result = shell(f"""property Environment | grep -o 'DTREC_OPTIONS=[^"]*' |
            sed 's/$/ --cpu-budget 1000/' >/etc/default/dtrec
        systemctl enable --now dtrec
        mark >/dev/null
        snapshot
        systemctl disable --now dtrec
        log >&2
        dtanalyze -qn '{MARKS}' {DIRECTORY}/000001-*
        stat -c %a {DIRECTORY}""")
    assert result.rows == [["1"], ["700"]]
    assert re.search(r"000001-.*SIGUSR1 was received", result.stderr)


def test_a_reload_leaves_it_running_however_soon_it_comes(shell):
    result = shell("""configure '--last 60s'
        systemctl start dtrec
        property MainPID
        snapshot
        snapshot
        property MainPID""")
    assert result.rows[0] == result.rows[1] != ["0"]


def test_it_comes_back_after_the_cpu_guard(shell):
    result = shell("""configure '--last 60s --cpu-budget 0.001'
        systemctl start dtrec
        configure '--last 61s'
        await 'grep -qs 61s /proc/$(property MainPID)/cmdline && is_running'
        snapshot
        systemctl stop dtrec
        log >&2""")
    assert re.search("--cpu-budget is 0.001%.*Started.*SIGUSR1 was received", result.stderr, re.S)
    assert "Deactivated successfully" in result.stderr and "Failed" not in result.stderr


def test_it_waits_for_room_on_a_full_disk(shell):
    result = shell(f"""configure '--last 60s --min-free 32M'
        mkdir {DIRECTORY}
        mount -t tmpfs -o size=64M small {DIRECTORY}
        systemctl start dtrec
        fallocate -l 40M {DIRECTORY}/filler
        await '[ $(property NRestarts) -ge 7 ]'
        rm {DIRECTORY}/filler
        await is_running
        snapshot
        files
        log >&2""")
    assert result.rows == [["2"]]
    assert "stopping: the disk has" in result.stderr and "cannot record to" in result.stderr


def test_wrong_options_fail_the_start_for_good(shell):
    result = shell("""configure '--last soon'
        systemctl start dtrec || echo refused
        property ActiveState
        log >&2""")
    assert result.rows == [["refused"], ["failed"]] and "neither a time" in result.stderr


@pytest.mark.parametrize("store", ["--last 60s", "--rotate 1h"])
def test_one_cap_covers_every_start(shell, store):
    result = shell(f"""configure '{store}'
        systemctl start dtrec
        systemctl stop dtrec
        cap=$(($(cat {DIRECTORY}/* | wc -c) * 3))
        configure "{store} --keep $cap"
        for _ in 1 2 3 4 5; do
            systemctl start dtrec
            systemctl stop dtrec
            echo $(cat {DIRECTORY}/* | wc -c) $cap
        done
        ls {DIRECTORY} | cut -d- -f1 | xargs""")
    *totals, numbers = [list(map(int, row)) for row in result.rows]
    assert all(total <= cap for total, cap in totals)
    assert 1 < numbers[0] < numbers[-1] and numbers[-1] >= 6


def test_its_directory_is_read_as_one_host_of_a_fleet(shell, dtanalyze):
    """Windows overlap within a run, and the second run ends without warning."""
    result = shell(f"""configure '--last 1h'
        systemctl start dtrec
        mark >/dev/null; snapshot
        mark >/dev/null; snapshot
        systemctl restart dtrec
        mark >/dev/null; snapshot
        systemctl kill --signal KILL dtrec
        await '[ $(property NRestarts) = 1 ] && is_running'
        mark >/dev/null; snapshot
        dtanalyze -qn '{MARKS}' {DIRECTORY}
        echo '{MARKS}' | dtanalyze -s /dev/stdin --partial - {DIRECTORY} >out/host.dtp
        cp -r {DIRECTORY} out""")
    captures, script = result.out / "dtrec", result.out / "marks.d"
    script.write_text(MARKS + "\n")
    assert len({row[0] for row in dtanalyze("--recordings", captures).rows}) == 3
    merged = dtanalyze("-qs", script, "--merge", result.out / "host.dtp")
    fleet = run(sys.executable, ROOT / "tools/dtfleet/dtfleet.py", "--dtanalyze", dtanalyze.path,
                "-qs", script, captures, timeout=300)
    assert result.rows == merged.rows == fleet.rows == [["4"]]


def test_an_upgrade_restarts_it_and_a_purge_keeps_the_captures(shell):
    result = shell("""configure '--last 60s'
        systemctl start dtrec
        first=$(property MainPID)
        dpkg --install dtrec_*.deb >&2
        is_running
        [ $(property MainPID) != $first ]
        dpkg --purge dtrec >&2
        property ActiveState
        files
        dpkg --install dtrec_*.deb >&2""", DEBS)
    assert result.rows == [["inactive"], ["2"]]
