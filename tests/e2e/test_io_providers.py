"""The io, fsinfo, ip, tcp and udp providers and their samples, on this machine's kernel."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pytest

from harness import io_checks
from harness.build import ROOT


@pytest.fixture(scope="module")
def programs(workload):
    return [workload(name) for name in io_checks.WORKLOADS][0].parent


@pytest.fixture(scope="module")
def disk():
    with tempfile.TemporaryDirectory(prefix="dt-disk-", dir="/var/tmp") as directory:
        kind = subprocess.check_output(["stat", "-f", "-c", "%T", directory], text=True).strip()
        if kind not in ("ext2/ext3", "xfs"):
            pytest.skip(f"/var/tmp is on {kind}, where direct I/O has no file name")
        yield Path(directory).resolve()


@pytest.fixture(scope="module")
def recording(record, dtanalyze, programs, disk):
    """In a network namespace of its own, which has IPv6 on loopback whatever the host has."""
    @cache
    def make(program):
        directory = Path(tempfile.mkdtemp(dir=disk))
        capture = record(program, ["unshare", "-n", "sh", "-c",
                                   "ip link set lo up && " + io_checks.script(programs)],
                         cwd=directory)
        return io_checks.Recording(dtanalyze, capture, str(directory),
                                   (directory / "printed").read_text())
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("a network namespace needs root and ip(8)")
    return make


@pytest.mark.parametrize("check", io_checks.PROVIDER_CHECKS)
def test_known_answers(recording, check):
    check(recording(io_checks.PROGRAM))


@pytest.mark.parametrize("check", io_checks.SAMPLE_CHECKS)
def test_a_sample_over_the_blackbox(recording, check):
    check(recording(ROOT / "samples" / "blackbox.d"))


@pytest.mark.parametrize("check, name", [(io_checks.iosnoop, "iosnoop.d"),
                                         (io_checks.tcp_connects, "tcp-connects.d"),
                                         (io_checks.tcp_accepts, "tcp-accepts.d")])
def test_a_sample_over_its_own_recording(recording, check, name):
    check(recording(ROOT / "samples" / name))


def test_every_wait_for_the_disk_ends(record, dtanalyze, disk):
    """Some kernels skip the tracepoint of about one switch in 5,000."""
    (disk / "blocks").write_bytes(bytes(4096 * 10_000))
    read = f"dd if={disk}/blocks of=/dev/null bs=4k iflag=direct status=none"
    capture = record("io:::wait-start, io:::wait-done { @[probename] = count(); }",
                     ["sh", "-c", f"{read} & {read} & {read}; wait"])
    counts = dict(dtanalyze("-q", capture).rows)
    assert counts["wait-done"] == counts["wait-start"]


def test_receive_and_done_work_alone(recording):
    alone = recording("tcp:::receive, udp:::receive, io:::done")
    talk = alone.talks[0]
    assert alone.ask(f"""
        tcp:::receive /args[1]->cs_pid == {talk.server}/ {{
            tcp += args[2]->ip_plength - args[4]->tcp_offset; }}
        udp:::receive /args[1]->cs_pid == {talk.server} || args[1]->cs_pid == {talk.client}/ {{
            udp += args[4]->udp_length - 8; }}
        io:::done /args[2]->fi_name == "merged"/ {{ done++; }}
        END {{ printf("%d %d %d\\n", tcp >= 3000, udp, done); }}""") == [["1", "230", "200"]]


def test_one_end_of_an_old_connection_and_nothing_of_the_other(bpf, dtrec, dtanalyze, programs,
                                                               tmp_path):
    """On loopback, each end receives in the other's thread."""
    capture = tmp_path / "client.dtr"
    with subprocess.Popen([programs / "traffic", "127.0.0.1", "-"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == "connected\n"
        client = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().strip()
        with dtrec.start("--tree", "-p", client, "-o", capture, "-n",
                         "tcp:::, udp:::, ip::: { ustack(); }") as recorder:
            recorder.wait_for("matched")
            server.communicate("x")
            recorder.signal(signal.SIGINT)
            recorder.finish()
    rows = dtanalyze("-qn", """
        tcp:::, udp:::, ip::: { @[pid, execname, args[1]->cs_pid] = count(); }
        tcp:::receive { size += args[2]->ip_plength - args[4]->tcp_offset; }
        END { printf("%d\\n", size >= 200000); printa("%d %s %d\\n", @); }""", capture).rows
    assert rows[0] == ["1"]
    assert {(pid, name.split("/")[0], owner) for pid, name, owner in rows[1:]} == {
        (client, "client", client), ("0", "swapper", client)}


BRIDGED = """
    ip link add br0 type bridge && ip link add near type veth peer name far
    mkfifo apart moved
    unshare -n sh -ec 'echo > apart && read go < moved
        ip addr add 10.9.0.2/24 dev far && ip link set far up
        exec {python} -c "{echo}"' &
    read go < apart && ip link set far netns $! && ip link set near master br0
    ip addr add 10.9.0.1/24 dev br0 && ip link set near up && ip link set br0 up
    echo > moved
    {python} -c "{ask}" && wait $!
"""
ECHO = """import socket as s
with s.create_server((str(), 7)) as server:
    peer = server.accept()[0]; peer.send(peer.recv(700))"""
ASK = """import socket as s, time
while (peer := s.socket()).connect_ex(('10.9.0.2', 7)): time.sleep(0.05)
peer.send(bytes(700)); peer.recv(700)"""


def test_a_bridge_shows_a_segment_once_and_a_packet_at_each_device(recording, record, dtanalyze,
                                                                   tmp_path):
    if subprocess.run(["unshare", "-n", "sh", "-c", "ip link add type bridge && "
                       "ip link add type veth"], check=False).returncode != 0:
        pytest.skip("this kernel has no bridge or no veth")
    script = BRIDGED.format(python=sys.executable, echo=ECHO, ask=ASK)
    capture = record("tcp:::send, tcp:::receive, ip:::", ["unshare", "-n", "sh", "-ec", script],
                     cwd=tmp_path)
    assert dtanalyze("-qn", """tcp:::send, tcp:::receive /args[2]->ip_plength > 700/ {
        printf("%s %s\\n", probename, args[3]->tcps_laddr); }""", capture).rows == [
        ["send", "10.9.0.1"], ["receive", "10.9.0.2"],
        ["send", "10.9.0.2"], ["receive", "10.9.0.1"]]
    assert dtanalyze("-qn", """ip::: /args[2]->ip_plength > 700/ {
        printf("%s:%s ", probename, args[3]->if_name); }""", capture).rows == [
        ["send:br0", "send:near", "receive:far", "send:far", "receive:near", "receive:br0"]]


def test_a_member_that_needs_a_packet_is_refused_without_one(dtrec):
    refusal = dtrec("--plan", "-n", "tcp:::state-change { trace(args[4]->tcp_seq); }", status=1)
    assert "cannot give args[4]->tcp_seq" in refusal.stderr
