"""The columnar and ordered paths, from the command line and over a real recording."""

import signal
import subprocess

import pytest

LATENCY = """syscall:::entry { self->t = timestamp; }
syscall:::return /self->t/ { @[execname, probefunc] = quantize(timestamp - self->t); self->t = 0; }
syscall::openat:entry { self->path = copyinstr(arg1); }
syscall::openat:return /self->path != NULL/ { printf("%s %d", self->path, errno); self->path = 0; }
"""


def test_paths_agree_on_a_real_recording(record, dtanalyze):
    capture = record("syscall:::", "sh -c 'ls -R /usr/include/linux | sort | wc -l'")
    ordered = dtanalyze("--path", "ordered", "-n", LATENCY, capture).stdout
    assert "/usr/include/linux 0" in ordered
    for flags in [], ["--threads", "1", "--no-vector"], ["--threads", "5"]:
        result = dtanalyze("--explain", *flags, "-n", LATENCY, capture)
        assert "path: columnar" in result.stderr
        assert result.stdout == ordered

    counting = ("-n", "syscall:::entry { calls++; }", capture)
    reason = "line 1 has a store to a global variable: calls"
    assert reason in dtanalyze("-e", "--explain", *counting).stderr
    assert reason in dtanalyze("--path", "columnar", *counting, status=1).stderr


def test_a_closed_pipe_ends_both_paths_quietly(record, release):
    capture = record("syscall:::", "dd if=/dev/zero of=/dev/null count=500 status=none")
    for path in "ordered", "columnar":
        command = [release("dtanalyze").path, "--path", path, "--threads", "2",
                   "-qn", 'syscall::: { printf("%4000d", tid); }', capture]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.close()
            assert process.stderr.read() == b""
            assert process.wait(timeout=60) == -signal.SIGPIPE


@pytest.mark.parametrize("flag, value", [("--path", "fast"), ("--threads", "0"),
                                         ("--threads", "2x"), ("--threads", "")])
def test_a_bad_setting_is_a_usage_error(dtanalyze, flag, value):
    assert f"'{value}' is not" in dtanalyze(flag, value, "-n", "BEGIN", status=2).stderr
