"""The limits that an operator sets, and the privileges that recording needs."""

import os
import pty
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.build import ROOT
from harness.privilege import NOBODY
from harness.process import command_line, run

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it changes user or mounts")


def test_the_cpu_budget_stops_the_recording(bpf, dtrec, dttool, workload, tmp_path):
    capture = tmp_path / "busy.dtr"
    result = dtrec("--tree", "-n", "syscall:::", "--cpu-budget", "0.01", "-o", capture,
                   "-c", workload("heartbeat"))
    assert re.search(r"stopping: the recorder used [\d.]+% of a CPU", result.stderr)
    assert "--cpu-budget" in dttool("info", capture).stdout
    dttool("verify", capture)


def test_a_budget_that_is_kept_stops_nothing(record, dttool, workload):
    capture = record("syscall:::", [workload("heartbeat")], "--cpu-budget", "50%", "-d", "2200ms")
    assert "the duration passed" in dttool("info", capture).stdout


def on_small_disk(dtrec, tmp_path, *arguments, status):
    """Records onto a 256 KiB filesystem, and copies the capture off it."""
    (tmp_path / "small").mkdir()
    recorder = command_line([dtrec.path, "--tree", "-o", "small/a.dtr", *arguments])
    return run("unshare", "--mount", "sh", "-c", "mount -t tmpfs -o size=256k none small; "
               f"{recorder}; status=$?; cp small/a.dtr .; exit $status", cwd=tmp_path,
               status=status)


@needs_root
def test_the_free_disk_floor_stops_the_recording(bpf, dtrec, dttool, tmp_path):
    fill = "sh -c 'head -c 150000 /dev/zero > small/ballast; exec sleep 100'"
    result = on_small_disk(dtrec, tmp_path, "-n", "syscall:::", "--min-free", "128k", "-c", fill,
                           status=0)
    assert "stopping: the disk has" in result.stderr
    dttool("verify", tmp_path / "a.dtr")


def test_a_disk_below_the_floor_is_refused(dtrec, tmp_path):
    result = dtrec("--tree", "-n", "syscall:::", "--min-free", "1000t", "-c", "echo ran",
                   "-o", tmp_path / "a.dtr", status=1)
    assert "lower --min-free" in result.stderr and not result.stdout
    assert not list(tmp_path.iterdir())


@needs_root
def test_a_full_disk_leaves_a_readable_capture(bpf, dtrec, dtanalyze, workload, tmp_path):
    script = f"{workload('known_calls')} 1 1 7; sleep 0.6; cat /dev/zero > small/ballast; " \
             f"exec {workload('known_calls')} 1 1 100000"
    result = on_small_disk(dtrec, tmp_path, "-n", "syscall::getppid:entry", "--min-free", "0",
                           "-c", command_line(["sh", "-c", script]), status=1)
    assert re.search("dtrec: .*No space left", result.stderr)
    replayed = dtanalyze("-qn", "syscall::getppid:entry { @ = count(); }", tmp_path / "a.dtr")
    assert int(replayed.stdout) >= 7 and replayed.stderr.count("dtanalyze: ") == 1


def test_the_status_line_is_for_terminals_only(bpf, dtrec, workload, tmp_path):
    flags = ["--tree", "-n", "syscall:::", "-d", "1500ms", "-c", workload("heartbeat"), "--force",
             "-o", tmp_path / "a.dtr"]
    assert "\r" not in dtrec(*flags).stderr
    screen, terminal = pty.openpty()
    run("setsid", "--ctty", "--wait", dtrec.path, *flags, stdin=terminal, stderr=terminal,
        env={"TERM": "xterm"})
    assert re.search(rb"\x1b\[K1 s, [1-9]\d* events, [\d.]+ KiB, 0 lost\r", os.read(screen, 4096))
    os.close(screen)
    os.close(terminal)


@pytest.fixture
def with_capabilities(bpf, release, workload):
    """Records `life` as nobody, and returns the result and the capture."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o777)
        for path in (release("dtrec").path, workload("life"), ROOT / "samples/blackbox.d"):
            shutil.copy(path, directory)

        def record(capabilities, *flags, status=0):
            granted = ",".join("+" + name for name in capabilities)
            result = run("setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups",
                         "--inh-caps", granted, "--ambient-caps", granted, "./dtrec", "--tree",
                         "-c", "./life", "-o", "a.dtr", *flags, cwd=directory, status=status)
            return result, Path(directory, "a.dtr")
        yield record


@needs_root
def test_bpf_and_perfmon_are_enough(with_capabilities, dtanalyze):
    _, capture = with_capabilities(["bpf", "perfmon"], "-s", "blackbox.d", "--with", "ustack")
    result = dtanalyze("-qn", "syscall::clock_nanosleep:entry { ustack(); } "
                       "proc:::exit { @ = count(); }", capture)
    assert "life`take_a_nap" in result.stdout and result.rows[-1] == ["4"]


@needs_root
def test_a_missing_capability_is_named(with_capabilities):
    result, _ = with_capabilities(["bpf"], "-n", "syscall:::", status=1)
    assert "lacks CAP_PERFMON" in result.stderr
    result, _ = with_capabilities(["bpf", "perfmon"], "-n", "syscall::wait4:entry { stack(); }")
    assert "CAP_SYSLOG" in result.stderr


@needs_root
def test_it_runs_in_a_container(bpf, dtrec, dtanalyze, workload, tmp_path):
    capture = tmp_path / "inside.dtr"
    run("unshare", "--pid", "--fork", "--mount-proc", "--net", "--uts", "--ipc", "--cgroup",
        "--time", "--monotonic", "86400", dtrec.path, "--tree", "-s", ROOT / "samples/blackbox.d",
        "--with", "ustack", "-c", workload("life"), "-o", capture)
    result = dtanalyze("--strict", "-qn", "syscall::clock_nanosleep:entry /pid == $target/ "
                       "{ ustack(); trace(pid < 10); }", capture)
    assert "life`take_a_nap" in result.stdout and result.rows[-1] == ["1"]
