"""Output while recording: --live, a pipe to dtanalyze, exit(), and the dtrace command."""

import signal
import subprocess
import time

import pytest

from harness import build
from harness.process import Program, run

ECHO = 'syscall::getpgid:entry { printf("mark %d\\n", arg0); } END { printf("end\\n"); }'
pytestmark = pytest.mark.usefixtures("bpf")


@pytest.fixture(scope="module")
def dtrace():
    return Program(build.UNDER_TEST / "dtrace")


@pytest.fixture(scope="module")
def marks(workload):
    """The words that record the workload, which takes its orders from the recorder's stdin."""
    return "--tree", "-c", workload("marks")


def order(process, text):
    process.popen.stdin.write(text.encode() + b"\n")
    process.popen.stdin.flush()


def test_live_prints_before_the_end_what_replay_prints(dtrec, dtanalyze, marks, tmp_path):
    capture = tmp_path / "live.dtr"
    with dtrec.start(*marks, "--live", "-qn", ECHO, "-o", capture, stdin=subprocess.PIPE) as live:
        for number in (1, 2):
            order(live, f"mark {number}")
            live.wait_for(f"mark {number}")
        live.signal(signal.SIGINT)
        printed = live.finish().stdout
    assert printed == dtanalyze("--strict", capture).stdout == "mark 1\nmark 2\nend\n\n"


def test_pipe_prints_before_the_end(dtrec, dtanalyze, marks):
    with dtrec.start(*marks, "-qn", ECHO, "-o", "-", stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as recorder, \
            dtanalyze.start("--strict", "-", stdin=recorder.popen.stdout) as analyzer:
        order(recorder, "mark 1")
        analyzer.wait_for("mark 1")
        analyzer.signal(signal.SIGINT)
        order(recorder, "mark 2")
        recorder.popen.stdin.close()
        assert analyzer.finish().rows == [["mark", "1"], ["mark", "2"], ["end"]]


@pytest.mark.parametrize("ending", [
    "syscall::getpgid:entry /++n == 3/ { exit(9); }",
    "syscall::getpgid:entry { n++; } tick-50ms /n == 3/ { exit(9); }",
    "syscall::getpgid:entry /arg0 == 3/ { x = 1 / (arg0 - 3); } ERROR { exit(9); }",
    "tick-1s { exit(9); }",
])
def test_exit_stops_the_recording(dtrec, dtanalyze, marks, tmp_path, ending):
    capture = tmp_path / "exit.dtr"
    program = "syscall::getpgid:entry { @ = sum(arg0); } " + ending
    with dtrec.start(*marks, "-qn", program, "-o", capture, stdin=subprocess.PIPE) as recorder:
        order(recorder, "mark 1 mark 2 mark 3")
        assert recorder.popen.wait(30) == 9
        assert recorder.so_far().stdout == ""
    assert dtanalyze(capture, status=9).rows == [["6"]]


def test_stalled_terminal_does_not_stall_the_capture(dtrec, dtanalyze, marks, tmp_path):
    capture = tmp_path / "stalled.dtr"
    count = ("-qn", "syscall::getpgid:entry { @ = count(); }", capture)
    with dtrec.start(*marks, "--live", "-qn", ECHO, "-o", capture, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as live:
        order(live, "burst 20000 sleep 300 " * 3)
        deadline = time.monotonic() + 30
        while dtanalyze(*count, status=None).rows != [["60000"]]:
            assert time.monotonic() < deadline
            time.sleep(0.3)
        live.popen.stdin.close()
        assert live.popen.stdout.read().count(b"mark") == 60000


def test_closed_output_stops_the_recording(dtrec, marks):
    with dtrec.start(*marks, "--live", "-qn", ECHO, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as live:
        live.popen.stdout.close()
        order(live, "mark 1")
        assert live.popen.wait(30) == 0


def test_live_runs_commands_only_when_allowed(dtrec):
    words = ("--live", "-qn", 'BEGIN { system("echo ran"); exit(0); }')
    assert "-w" in dtrec(*words, status=1).stderr
    assert dtrec("-w", *words).rows == [["ran"]]


def test_dtrace_takes_its_own_command_line(dtrace, workload, tmp_path):
    program = "syscall::getppid:entry /pid == $target/ { @ = sum($1); }"
    result = dtrace("-n", program, "-c", workload("errands"), "-o", "text", "4", cwd=tmp_path)
    assert "dtrace: description 'syscall::getppid:entry ' matched 1 probe\n" in result.stderr
    assert (tmp_path / "text").read_text().split() == ["100"]
    assert [path.name for path in tmp_path.iterdir()] == ["text"]
    assert "dtrace --help" in dtrace("--tree", status=2).stderr


def test_dtrace_runs_a_script_from_its_first_line(dtrace, tmp_path):
    script = tmp_path / "script.d"
    script.write_text(f'#!{dtrace.path} -q -s\nBEGIN {{ printf("%s", $$1); exit($2); }}\n')
    script.chmod(0o755)
    assert run(script, "word", "5", status=5).stdout == "word\n"
