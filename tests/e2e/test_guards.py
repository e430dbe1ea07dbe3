"""The limits that an operator sets, and the privileges that recording needs."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from harness.build import ROOT
from harness.privilege import NOBODY
from harness.process import command_line, run, wait_until
from harness.talking import Talker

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


@pytest.mark.parametrize("guard, reason", [(["-d", "500ms"], "the duration passed"),
                                           (["--cpu-budget", "0.01"], "--cpu-budget")])
def test_guards_act_in_a_storm_of_forks(bpf, dtrec, dttool, tmp_path, guard, reason):
    """The storm never ends, so neither would a recorder that attached to every child first."""
    capture = tmp_path / "a.dtr"
    with Talker("sh", "-c", "read line; while :; do (:); done") as shell, dtrec.start(
            "--tree", "-p", shell.pid, "-n", "pid*:libc:getppid:entry", *guard,
            "-o", capture) as recorder:
        recorder.wait_for("matched")
        shell.say()
        recorder.finish()
    shown = json.loads(dttool("info", "--json", capture).stdout)
    assert reason in shown["end_reason"] and shown["damage"] == []


def test_check_offers_modules_only_with_the_rest_of_fbt(bpf, dtrec):
    kernel, modules = re.findall(r"^(yes|NO) .*\(fbt\)", dtrec("--check").stdout, re.MULTILINE)
    assert (kernel, modules) != ("NO", "yes")


def test_check_says_each_thing_once(bpf, dtrec):
    result = run("setpriv", "--bounding-set=-syslog", dtrec.path, "--check")
    assert "NO   names in kernel stacks" in result.stdout and not result.stderr


def open_files(pid):
    files = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            files.append(os.readlink(link))
    return files


def test_what_exited_processes_held_is_released(bpf, dtrec, dttool, tmp_path):
    """Each child is a new file, and lives until the recorder has attached to it."""
    capture = tmp_path / "a.dtr"
    with Talker("sh") as shell, dtrec.start("--tree", "-p", shell.pid, "-o", capture,
                                            "-n", "pid*:libc:getppid:entry") as recorder:
        def count(kind):
            return sum(kind in name for name in open_files(recorder.pid))
        recorder.wait_for("matched")
        before = {kind: count(kind) for kind in ("link", "bpf-prog", "bpf-map")}
        for number in range(3):
            child = int(shell.ask(f"{shutil.copy('/bin/sleep', tmp_path / f'nap{number}')} 100 & "
                                  "echo $!"))
            wait_until(lambda: count("link") > before["link"] and count(f"nap{number}"), "a link")
            assert shell.ask(f"kill {child}; wait; echo ended") == "ended"
            wait_until(lambda: count("link") == before["link"], "the link to be closed")
        wait_until(lambda: not count("/nap"), "the files to be closed")
        assert {kind: count(kind) for kind in before} == before
        recorder.signal(signal.SIGTERM)
        recorder.finish()
    dttool("verify", capture)


def test_a_failure_while_recording_still_closes_the_capture(bpf, release, dttool, tmp_path):
    capture = tmp_path / "a.dtr"
    with Talker("sh") as shell, release("dtrec").start(
            "--tree", "-p", shell.pid, "-o", capture,
            "-n", "syscall::umask:entry, pid*:libc:getppid:entry") as recorder:
        recorder.wait_for("matched")
        resource.prlimit(recorder.pid, resource.RLIMIT_NOFILE, (3, 3))
        shell.ask("umask 22; echo done")
        shell.say("(read line) & (read line)")
        assert "ulimit -Hn" in recorder.finish(status=1).stderr
    dttool("verify", capture)
    assert json.loads(dttool("info", "--json", capture).stdout)["events"] > 0
    assert "the recorder failed" in dttool("info", capture).stdout


def test_a_signal_ends_a_start_that_is_stuck(bpf, release, tmp_path):
    os.mkfifo(tmp_path / "unread")
    with release("dtrec").start("--tree", "-n", "syscall::sync:entry", "-c", "touch ran",
                                "-o", "unread", cwd=tmp_path) as recorder:
        wait_until(lambda: any("bpf_link" in name for name in open_files(recorder.pid)), "a link")
        recorder.signal(signal.SIGTERM)
        recorder.finish(status=-signal.SIGTERM)
    assert not (tmp_path / "ran").exists()


def test_sigusr1_before_the_start_is_kept_for_later(bpf, dtrec, tmp_path):
    os.mkfifo(tmp_path / "late.d")
    with dtrec.start("--tree", "-s", "late.d", "--last", "5s", "-o", "a.dtr", "-c",
                     "sh -c 'until [ -e a.dtr ]; do sleep 0.1; done'", cwd=tmp_path) as recorder:
        with open(tmp_path / "late.d", "w") as program:
            recorder.signal(signal.SIGUSR1)
            program.write("syscall::sync:entry {}")
        recorder.finish()


def test_the_command_does_not_inherit_a_blocked_signal(bpf, dtrec, tmp_path):
    result = dtrec("--tree", "-n", "syscall::sync:entry", "-o", tmp_path / "a.dtr",
                   "-c", "grep SigBlk /proc/self/status")
    assert int(result.rows[0][1], 16) == 0


@pytest.mark.parametrize("flags", [[], ["--last", "5s"], ["--rotate", "1h"]])
def test_force_spares_a_recording_that_still_runs(bpf, dtrec, dttool, tmp_path, flags):
    common = ["--tree", "-n", "syscall::sync:entry", "-o", tmp_path / "a.dtr", *flags]
    with dtrec.start(*common, "-c", "sleep 100") as first:
        first.wait_for("matched")
        assert "still recording" in dtrec(*common, "--force", "-c", "true", status=1).stderr
        if not flags:
            os.symlink("a.dtr", tmp_path / "alias.dtr")
            assert "still writing" in dttool("repair", ROOT / "tests/format/golden/files.dtr",
                                             "--force", "-o", tmp_path / "alias.dtr",
                                             status=1).stderr
        first.signal(signal.SIGTERM)
        first.finish()
    dttool("verify", tmp_path / "a.dtr")
    dtrec(*common, "--force", "-c", "true")


LARGE_EVENT = "syscall::write:entry { %s }" % "".join(
    f"tracemem(copyin(arg1 + {n}, 60000), 60000);" for n in range(5))
LARGE_PROGRAM = "".join(
    f"syscall::{call}*:entry {{" + "".join(f"trace(copyinstr(arg0 + {50 * i + n}, 16));"
                                           for n in range(50)) + "}"
    for i, call in enumerate("""read write close fstat lseek mmap munmap brk ioctl pread pwrite pipe
        select dup socket connect accept send recv bind listen kill fcntl flock fsync chdir mkdir
        rmdir link unlink chmod chown umask getuid getgid open rename statx""".split()))


@pytest.mark.parametrize("mode", ["-e", "--plan"])
@pytest.mark.parametrize("program, limit, remedy", [
    (LARGE_EVENT, "the limit is 256 KiB", "copy less"),
    (LARGE_PROGRAM, "the BPF program is too large", "fewer kinds of probe"),
], ids=["event", "program"])
def test_a_limit_is_reported_before_recording(dtrec, mode, program, limit, remedy):
    result = dtrec(mode, "-n", program, status=1)
    assert limit in result.stderr and remedy in result.stderr


def test_a_program_longer_than_a_jump_reaches(record, dtanalyze, tmp_path):
    """Every probe copies from places of its own, so each has its own code."""
    calls = """stat getuid getgid geteuid getegid umask sync pause alarm dup fsync fchdir flock
        listen shutdown setsid getsid getpgid kill syncfs fchmod fchown dup2 dup3 tkill
        access""".split()
    program = "".join(
        f"syscall::{call}:entry /arg1 == 4242/ {{"
        + "".join(f'printf("%s ", copyinstr(arg0 + {50 * i + n}, 16));' for n in range(50)) + "}"
        for i, call in enumerate(calls))
    caller = tmp_path / "caller.py"
    caller.write_text("""if True:
        import ctypes
        text = ctypes.create_string_buffer(b"0123456789" * 140)
        for number in 4, 21:  # stat and access, which both fail
            ctypes.CDLL(None).syscall(number, text, ctypes.c_long(4242))""")
    capture = record(program, ["/usr/bin/python3", caller], "-q")
    assert dtanalyze("-q", capture).stdout.split() == [
        ("0123456789" * 3)[n % 10:][:16] for n in range(100)]


@pytest.mark.parametrize("mode", ["-e", "--plan"])
def test_a_lack_of_descriptors_is_reported_before_recording(release, mode):
    result = run("prlimit", "--nofile=64", release("dtrec").path, mode, "-n", "sdt:::", status=1)
    assert "open files, and the limit is 64" in result.stderr and "ulimit -Hn" in result.stderr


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
