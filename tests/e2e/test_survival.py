"""However the recorder ends, the capture opens and nothing stays behind.

DT_THOROUGH=1 runs 200 kills and fails every allocation; by default a seeded few are tried.
"""

import fcntl
import json
import os
import random
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness.process import command_line, run, wait_until

THOROUGH = os.environ.get("DT_THOROUGH") == "1"
STACKS = "syscall::getppid:entry { @[ustack(1)] = count(); }"


def bpf_objects_of(pid):
    """The kinds and ids of the programs, links and maps that the process holds."""
    text = ""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            text += path.read_text()
    return set(re.findall(r"^(prog|link|map)_id:\s+(\d+)", text, re.M))


def remaining(objects):
    return {(kind, str(entry["id"])) for kind in ("prog", "link", "map")
            for entry in json.loads(run("bpftool", "--json", kind, "show", status=None).stdout)
            if "id" in entry} & objects


def test_kill_9_leaves_a_capture_and_nothing_else(bpf, release, dtanalyze, workload, tmp_path):
    moments = random.Random(9)
    held = set()
    for turn in range(200 if THOROUGH else 4):
        capture = tmp_path / f"{turn}.dtr"
        with release("dtrec").start("--tree", "-n", STACKS, "-o", capture,
                                    "-c", workload("heartbeat")) as recorder:
            recorder.wait_for("beating")
            held |= bpf_objects_of(recorder.pid)
            time.sleep(moments.uniform(0, 1.5))
            recorder.signal(signal.SIGKILL)
            killed = time.monotonic_ns()
            said = recorder.finish(status=-signal.SIGKILL)
            command, began = map(int, said.rows[0][1:])
            assert Path(f"/proc/{command}/stat").read_text().split()[2] in "RS"
        result = dtanalyze("-qn", STACKS + " syscall::getppid:entry { last = timestamp; } "
                           r'END { printf("%d\n", last); }', capture)
        last = int(result.rows[0][0])
        assert max(last, began) > killed - 1e9
        assert last == 0 or "libc.so.6`getppid" in result.stdout
        assert result.stderr.count("dtanalyze: ") == 1
    assert {kind for kind, _ in held} == {"prog", "link", "map"}
    wait_until(lambda: not remaining(held), "the kernel to free the recorder's objects")


@pytest.fixture
def with_fault(bpf, release, workload, tmp_path):
    def record(**faults):
        capture = tmp_path / "faulty.dtr"
        capture.unlink(missing_ok=True)
        result = release("dtrec")(
            "--tree", "-n", STACKS + " syscall::openat:entry", "-b", "1m", "-o", capture,
            "-c", f"{workload('known_calls')} 1 1 10", status=None,
            env={"LD_PRELOAD": str(workload("failing")), "FAIL_REPORT": str(tmp_path / "totals"),
                 **{name: str(value) for name, value in faults.items()}})
        return result, capture
    return record


def totals(with_fault, tmp_path):
    assert with_fault()[0].status == 0
    return map(int, (tmp_path / "totals").read_text().split())


def test_each_allocation_may_fail(with_fault, release, tmp_path):
    allocations, _ = totals(with_fault, tmp_path)
    every = range(1, allocations + 1)
    failures = 0
    for which in every if THOROUGH else random.Random(1).sample(every, 25):
        result, capture = with_fault(FAIL_ALLOCATION=which)
        assert result.status in (0, 1), which
        if result.status == 1:
            failures += 1
            assert re.search("memory|temporarily unavailable", result.stderr), which
        if result.status == 0 or capture.exists():
            replayed = release("dtanalyze")("-qn", "syscall::getppid:entry { @ = count(); }",
                                            capture)
            assert result.status == 1 or replayed.rows == [["10"]], which
    assert failures > 0


def test_each_write_may_fail(with_fault, dtanalyze, tmp_path):
    _, writes = totals(with_fault, tmp_path)
    assert writes >= 3
    for which in range(1, 4):
        result, capture = with_fault(FAIL_WRITE=which)
        assert result.status == 1 and "No space left" in result.stderr
        if which > 1:
            assert dtanalyze(capture).stderr.count("cut short") == 1


def test_a_closed_pipe_is_named(bpf, dtrec, dtanalyze, workload):
    with dtrec.start("--tree", "-n", STACKS, "-c", workload("heartbeat"), "-o", "-",
                     stdout=subprocess.PIPE) as recorder:
        received = os.read(recorder.popen.stdout.fileno(), 1 << 20)
        recorder.popen.stdout.close()
        recorder.popen.stdout = None
        assert "Broken pipe" in recorder.finish(status=1).stderr
    dtanalyze("-", input=received)


def test_a_stuck_reader_stalls_nothing_and_the_loss_is_counted(bpf, dtrec, dtanalyze, workload):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 16384)
    script = f"{workload('known_calls')} 1 1 1000000; echo finished"
    program = 'syscall::getppid:entry /execname == "known_calls"/ { @ = count(); }'
    with dtrec.start("--tree", "-n", program, "-b", "256k", "-o", "-",
                     "-c", command_line(["sh", "-c", script]), stdout=writer) as recorder:
        os.close(writer)
        recorder.wait_for("finished\n")
        with open(reader, "rb") as stream:
            received = stream.read()
        lost = int(re.search(r"lost (\d+) more", recorder.finish().stderr)[1])
    assert int(dtanalyze("-", input=received).stdout) + lost == 1000000


def test_a_second_signal_ends_a_recorder_that_is_stuck(bpf, release, workload):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 16384)
    script = f"{workload('known_calls')} 1 1 1000000; echo finished; exec sleep 100"
    with release("dtrec").start("--tree", "-n", "syscall::getppid:", "-o", "-",
                                "-c", command_line(["sh", "-c", script]),
                                stdout=writer) as recorder:
        recorder.wait_for("finished\n")

        def ended():
            recorder.signal(signal.SIGTERM)
            return recorder.popen.poll() is not None
        wait_until(ended, "the recorder to give up")
        assert recorder.popen.returncode == -signal.SIGTERM
    os.close(reader)
    os.close(writer)


def test_a_lack_of_descriptors_is_named_wherever_it_strikes(bpf, release, tmp_path):
    recorder = command_line([release("dtrec").path, "--tree", "-n", STACKS, "-c", "true",
                             "--force", "-o", tmp_path / "c.dtr"])
    for limit in range(10, 1000):
        result = run("sh", "-c", f"ulimit -n {limit}; exec {recorder}", status=None)
        if result.status == 0:
            break
        assert "Too many open files" in result.stderr
    assert limit > 10 and result.status == 0
