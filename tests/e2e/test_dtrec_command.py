"""dtrec's command line: listing, planning, targets, stopping, and what it says when it cannot."""

import json
import os
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest

from harness.process import Process, command_line, wait_until

GETPPID = 'syscall::getppid:entry /execname == "known_calls"/ { @ = count(); }'


def names(result):
    assert result.rows[0] == ["ID", "PROVIDER", "MODULE", "FUNCTION", "NAME"]
    return [row[1:] for row in result.rows[1:]]


@pytest.mark.parametrize("flags", [["-f", "openat"], ["-n", "openat:"], ["-n", "syscall::open?t:"],
                                   ["-n", "sys*:vm*:openat:"]])
def test_list_selects_probes(dtrec, flags):
    assert names(dtrec("-l", *flags)) == [["syscall", "vmlinux", "openat", "entry"],
                                          ["syscall", "vmlinux", "openat", "return"]]


def test_list_needs_no_privilege_and_its_ids_name_probes(dtrec, unprivileged):
    everything = unprivileged(dtrec, "-l")
    assert names(everything)[:3] == [["dtrace", "BEGIN"], ["dtrace", "END"], ["dtrace", "ERROR"]]
    ids = [int(row[0]) for row in everything.rows[1:]]
    assert ids == sorted(set(ids))
    read = next(row for row in everything.rows
                if row[1:] == ["syscall", "vmlinux", "read", "entry"])
    assert dtrec("-l", "-i", read[0]).rows[1:] == [read]


def test_list_by_provider_and_module(dtrec):
    assert {row[0] for row in names(dtrec("-l", "-P", "syscall"))} == {"syscall"}
    assert {row[1] for row in names(dtrec("-l", "-m", "vmlinux"))} == {"vmlinux"}


def test_verbose_list_gives_argument_types(dtrec):
    listing = dtrec("-lv", "-n", "syscall::read:entry").stdout
    assert re.findall(r"args\[\d\]: (.*)", listing) == ["int", "char *", "size_t"]


def test_plan_needs_no_privilege_and_runs_nothing(dtrec, unprivileged, tmp_path):
    plan = unprivileged(dtrec, "--plan", "-n", "syscall::write:entry /arg0 == 2/").stdout
    assert "tracepoint sys_enter" in plan and "arg0 == 2" in plan and "sys_exit\n" not in plan
    dtrec("--plan", "--tree", "-n", "syscall:::", "-c", f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flags, status, message", [
    (["-n", "syscall::read:entry { trace(1; }"], 1, "syntax error"),
    (["-n", "syscall::raed:entry"], 1, "does not match any probes"),
    (["-n", "profile-50000"], 1, "5000 times a second"),
    (["-s", "missing.d"], 1, "missing.d"),
    (["-n", "BEGIN", "-c", "no-such-program"], 1, "not on PATH"),
    (["-n", "BEGIN", "-c", "ls | wc"], 1, "shell"),
    (["-n", "BEGIN", "-p", "4194303"], 1, "cannot follow process"),
    (["-n", "BEGIN", "-p", "nginx"], 1, "takes a process id"),
    (["-n", "BEGIN", "--tree"], 2, "--tree needs"),
    (["-n", "BEGIN", "-d", "soon"], 2, "soon"),
    ([], 2, "give a program"),
])
def test_a_mistake_gets_one_message_and_no_file(dtrec, tmp_path, flags, status, message):
    result = dtrec(*flags, "-o", "out.dtr", cwd=tmp_path, status=status)
    assert message in result.stderr
    assert result.stderr.count("dtrec: ") == 1
    assert not list(tmp_path.iterdir())


def test_a_lack_of_privilege_is_named(dtrec, unprivileged):
    result = unprivileged(dtrec, "--tree", "-n", "syscall:::", "-c", "echo ran", "-o", "x.dtr",
                          status=1)
    assert "needs root" in result.stderr and "sudo" in result.stderr
    assert result.stdout == ""


def test_z_allows_a_description_that_matches_nothing(record, dtanalyze):
    capture = record("syscall::nothing:entry {} END { trace(42); }", "true", "-qZ")
    assert dtanalyze(capture).rows == [["42"]]


def test_an_earlier_capture_is_kept_unless_forced(bpf, dtrec, tmp_path):
    capture = tmp_path / "kept.dtr"
    capture.write_text("evidence")
    flags = ["--tree", "-n", "syscall:::", "-c", "echo ran", "-o", capture]
    refused = dtrec(*flags, status=1)
    assert "--force" in refused.stderr and refused.stdout == ""
    assert capture.read_text() == "evidence"
    assert dtrec(*flags, "--force").stdout == "ran\n"
    assert capture.stat().st_mode & 0o777 == 0o600


def test_a_command_keeps_off_a_capture_on_stdout(bpf, dtrec, dtanalyze):
    piped = dtrec("--tree", "-qn", "syscall::write:entry { trace(arg2); }", "-c", "echo hello",
                  "-o", "-")
    assert "hello" in piped.stderr
    assert dtanalyze("--strict", "-", input=piped.stdout_bytes).rows == [["6"]]


@pytest.mark.parametrize("number, reason", [(signal.SIGINT, "interrupted"),
                                            (signal.SIGTERM, "terminated")])
def test_a_signal_closes_the_capture_whole(bpf, dtrec, dtanalyze, dttool, workload, tmp_path,
                                           number, reason):
    capture = tmp_path / "stopped.dtr"
    script = f"{workload('known_calls')} 1 1 7; echo called $$; exec sleep 100"
    with dtrec.start("--tree", "-qn", GETPPID + r' END { printf("end\n"); }', "-o", capture,
                     "-c", command_line(["sh", "-c", script])) as recorder:
        recorder.wait_for("called")
        recorder.signal(number)
        command = recorder.finish().rows[0][1]
        assert not Path("/proc", command).exists()
    assert dtanalyze("--strict", capture).rows == [["end"], ["7"]]
    assert reason in json.dumps(json.loads(dttool("info", "--json", capture).stdout))


def test_duration_ends_the_recording(record, dtanalyze):
    capture = record("syscall:::", "sleep 100", "-d", "300ms")
    ticks = dtanalyze("-qn", "tick-100ms { @ = count(); }", capture)
    assert 3 <= int(ticks.stdout) < 100


def test_p_with_tree_takes_in_running_children_and_no_bystander(bpf, dtrec, dtanalyze, workload,
                                                                tmp_path):
    calls = workload("known_calls")
    capture = tmp_path / "running.dtr"
    family = f"sh -c 'echo ready; read go; {calls} 2 1 10'; {calls} 1 1 5"
    with Process(["sh", "-c", family], stdin=subprocess.PIPE) as target:
        target.wait_for("ready")
        with dtrec.start("--tree", "-n", GETPPID, "-p", target.pid, "-o", capture) as recorder:
            recorder.wait_for("matched")
            subprocess.run([calls, "1", "1", "1000"], check=True)
            target.finish(input="\n")
            assert f"pid {target.pid} has exited" in recorder.finish().stderr
    assert dtanalyze(capture).rows == [["25"]]


def test_p_leaves_its_process_running(bpf, dtrec, tmp_path):
    with Process(["sleep", "100"]) as target:
        dtrec("--tree", "-n", "syscall:::", "-p", target.pid, "-d", "10ms", "-o", tmp_path / "x")
        assert target.popen.poll() is None


def test_a_held_command_never_runs_if_the_recorder_dies(dtrec, tmp_path):
    os.mkfifo(tmp_path / "stuck.h")
    (tmp_path / "stuck.d").write_text('#include "stuck.h"\nBEGIN {}\n')
    with dtrec.start("--tree", "-C", "-I.", "-s", "stuck.d", "-c", "touch ran", "-o", "x.dtr",
                     cwd=tmp_path) as recorder:
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children")
        wait_until(children.read_text, "the command to be forked")
        held = os.pidfd_open(int(children.read_text().split()[0]))
        recorder.signal(signal.SIGKILL)
        assert select.select([held], [], [], 30)[0]
        os.close(held)
    assert not (tmp_path / "ran").exists()
