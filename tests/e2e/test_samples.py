"""The scripts in samples/, each over its own recording and over one of blackbox.d."""

import errno
import os
import re
import signal
import textwrap

import pytest

from harness import stacks
from harness.build import ROOT

SAMPLES = ROOT / "samples"


@pytest.fixture(scope="module")
def command(workload):
    return ["sh", "-c", f"{workload('life')}; cat /no/such/file; {workload('known_calls')} 1 2 50; "
            "dd if=/dev/zero of=/dev/null bs=1M count=6000; true"]


@pytest.fixture(scope="module")
def blackbox(record, command):
    return record(SAMPLES / "blackbox.d", command)


@pytest.fixture(params=["own", "blackbox"])
def sample(request, record, dtanalyze, command, blackbox):
    def rows(name):
        script = SAMPLES / name
        capture = blackbox if request.param == "blackbox" else record(script, command)
        return dtanalyze("--strict", "-s", script, capture).rows
    return rows


@pytest.fixture(scope="module")
def snooped(record, tmp_path_factory):
    script = tmp_path_factory.mktemp("snoop") / "work.py"
    script.write_text(textwrap.dedent("""
        import os, socket, tempfile
        with tempfile.TemporaryFile(dir="/var/tmp", buffering=0) as file:
            file.write(b"x")
            os.fsync(file.fileno())
        server = socket.create_server(("127.0.0.1", 0))
        socket.create_connection(server.getsockname()).send(b"x")
        os.execv("/bin/true", ["true"])"""))
    return record(SAMPLES / "blackbox.d", ["/usr/bin/python3", "-IS", script])


def find(rows, *start):
    return next(row for row in rows if row[:len(start)] == list(start))


def test_opensnoop(sample):
    assert ["cat", "-1", str(errno.ENOENT), "/no/such/file"] in [
        row[2:] for row in sample("opensnoop.d")]


def test_execsnoop(sample):
    rows = sample("execsnoop.d")
    assert len(rows) == 7
    assert rows[3][0] == str(os.getuid()) and rows[3][2] == rows[2][1]
    assert rows[3][3:] == ["true", "two", "words"]


@pytest.mark.parametrize("name", ["opensnoop", "execsnoop", "iosnoop", "tcpsnoop"])
def test_a_snoop_script_can_show_times(dtanalyze, snooped, name):
    plain = dtanalyze("-s", name, snooped).stdout.strip("\n").splitlines()
    timed = dtanalyze("-s", name, snooped, "--", "1").stdout.strip("\n").splitlines()
    assert len(plain) > 1 and timed[0].startswith("TIME ")
    events = [line for line in timed[1:] if " unfinished, for " not in line]
    assert [line[28:] for line in [timed[0], *events]] == plain[:len(events) + 1]
    assert events and all(re.match(r"\d{4} \w{3} .\d [\d:]{8}\.\d{6} ", each) for each in events)
    if name == "execsnoop":
        calls = dtanalyze("--strace", snooped).stdout.splitlines()
        entered = [line.split()[1] for line in calls if " execve(" in line][-1]
        ended = [line.split()[1] for line in calls if "+++ exited" in line][-1]
        assert entered < events[-1].split()[3] < ended


def test_errinfo(sample):
    assert ["known_calls", "dup", str(errno.EBADF), "EBADF", "10"] in sample("errinfo.d")


def test_syscall_counts(sample):
    assert ["known_calls", "getppid", "100"] in sample("syscall-counts.d")


def test_syscall_latency(sample):
    count, total, median, p99, longest = map(
        int, find(sample("syscall-latency.d"), "clock_nanosleep")[1:])
    assert count == 1 and 100000 <= total == longest
    assert median == p99 == pytest.approx(total, rel=0.01)


def test_run_queue(sample):
    rows = sample("run-queue.d")
    waits = 0
    for row in rows[rows.index(find(rows, "life:")) + 2:]:
        if not row[0].lstrip("-").isdigit():
            break
        waits += int(row[-1])
    assert waits >= 12  # one for the sleep, and one for each new thread


def test_off_cpu(sample):
    assert 90000 < int(find(sample("off-cpu.d"), "life", "clock_nanosleep")[2]) < 30e6


def test_off_cpu_stacks(record, dtanalyze, workload):
    """The thread may also be preempted on its way to the nap, which gives another stack."""
    away = stacks.parse(dtanalyze(record(SAMPLES / "off-cpu-stacks.d", [workload("life")])).stdout)
    assert sum(microseconds for stack, microseconds in away.items()
               if "take_a_nap" in stacks.functions(stack, "life")) > 90000


def test_cpu_profile(sample):
    frames = {row[0].split("+")[0] for row in sample("cpu-profile.d")}
    assert "vmlinux`vfs_read" in frames and any(frame.startswith("dd`") for frame in frames)


def test_signals(sample):
    sender, name, number, receiver = sample("signals.d")[1]
    assert (sender, name, int(number)) == (receiver, "life", signal.SIGUSR1)


def test_page_faults(sample):
    assert 500 < int(find(sample("page-faults.d"), "life")[1]) < 2000


def test_vmstat(sample):
    calls, switches, forks, faults, *_ = map(sum, zip(*(map(int, row)
                                                        for row in sample("vmstat.d")[1:])))
    assert forks == 7 and calls > 12000 and faults > 500 and switches > 10


@pytest.fixture(scope="module")
def attached(bpf, dtrec, tmp_path_factory):
    """The tracepoint of each of the recorder's links, by sample."""
    def tracepoints(name):
        links = dtrec("--tree", "-s", SAMPLES / name, "-o", tmp_path_factory.mktemp("a") / "a.dtr",
                      "-c", "sh -c 'grep -hs tp_name /proc/$PPID/fdinfo/*; true'").rows
        return [tracepoint for _, tracepoint in links]
    return {name: tracepoints(name) for name in ("always-on.d", "blackbox.d")}


def test_a_busy_tracepoint_runs_one_program(attached):
    """Sites that the kernel refuses together still work apart, so only their cost would show it."""
    for busy in "sys_enter", "sys_exit", "sched_switch", "net_dev_queue", "netif_receive_skb":
        assert attached["blackbox.d"].count(busy) == 1, busy


def test_always_on_hooks_no_call_and_no_packet(attached):
    assert attached["always-on.d"].count("sched_switch") == 1
    assert [name for name in attached["always-on.d"] if name.startswith(("sys_", "net"))] == []


def test_the_plan_names_every_tracepoint_that_is_attached(dtrec, attached):
    for name, tracepoints in attached.items():
        plan = dtrec("--plan", "--tree", "-s", SAMPLES / name, "-c", "true").stdout
        assert set(re.findall(r"^  tracepoint (\w+)", plan, re.MULTILINE)) == set(tracepoints), name


def test_the_index_names_every_script():
    index = (SAMPLES / "README.md").read_text()
    assert [path.name for path in SAMPLES.glob("*.d") if f"`{path.name}`" not in index] == []
