"""jstack() gives a Python program's frames among the native ones, as Python itself sees them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from format import plain_reader
from harness import mixed
from harness.build import ROOT
from harness.process import Process, command_line, run, wait_until
from harness.stacks import INCOMPLETE, WORKLOADS, parse

pytestmark = pytest.mark.usefixtures("slow_interpreters")

LOOP = "_PyEval_EvalFrameDefault"

BUSY = """
import time
def inner():
    return sum(i * i for i in range(300))
class Work:
    def __init__(self):
        self.total = inner() + len(sorted(range(50), key=lambda i: -i))
def outer():
    while time.process_time() < 0.8:
        Work()
time.process_time()
__import__("os").getppid()
outer()
__import__("os")._exit(0)
"""

CRASH = """
import ctypes
def fall():
    ctypes.string_at(8)
fall()
"""

# Overwrites each word of a frame that points to its caller's frame, for the length of one call.
# Before that, the thread's state is made to seem another thread's.
CORRUPT = """
import _thread, ctypes, os, sys
def words(address):
    return (ctypes.c_size_t * 8).from_address(address)
def address_of(frame):
    return words(id(frame))[3] if sys.version_info >= (3, 11) else id(frame)
def victim(is_cyclic):
    mine, callers = address_of(sys._getframe(0)), address_of(sys._getframe(1))
    link = words(mine)
    place = list(link).index(callers)
    link[place] = mine if is_cyclic else 16
    os.getppid()
    link[place] = callers
def hide():
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_size_t
    state = (ctypes.c_size_t * 32).from_address(ctypes.pythonapi.PyThreadState_Get())
    place = list(state).index(_thread.get_ident())
    state[place] = 1
    os.getppid()
    state[place] = _thread.get_ident()
hide()
victim(True)
victim(False)
os.getppid()
"""

SLEEPER = """
import sys, time
def nap():
    time.sleep(0.05)
def listen():
    print(flush=True)
    sys.stdin.read()
(nap if sys.argv[1:] else listen)()
"""


@pytest.fixture(scope="module", params=mixed.PYTHONS)
def python(request):
    return request.param


@pytest.fixture(scope="module")
def known(python, record, tmp_path_factory):
    """A capture of known_frames.py, and the stacks that the program said it had."""
    said = tmp_path_factory.mktemp("python") / "said"
    command = command_line([python, WORKLOADS / "known_frames.py"])
    capture = record("syscall::getppid:entry { ustack(400); }",
                     ["sh", "-c", f"exec {command} > {said}"])
    return capture, [[tuple(call) for call in json.loads(line)]
                     for line in said.read_text().splitlines()]


def stacks_of(dtanalyze, capture, call="jstack(400)", *flags):
    program = f'syscall::getppid:entry /execname != "sh"/ {{ {call}; }}'
    return mixed.printed(dtanalyze(*flags, "-qn", program, capture).stdout)


def test_names_files_and_lines_are_pythons_own(known, dtanalyze):
    capture, said = known
    stacks = stacks_of(dtanalyze, capture)
    assert len(said) == 16
    assert [mixed.calls(stack) for stack in stacks] == said
    assert not any(INCOMPLETE in stack for stack in stacks)


def test_frames_are_in_their_true_order(known, dtanalyze):
    stacks = stacks_of(dtanalyze, known[0])
    assert mixed.outline(stacks[1], "getppid", "qsort_r", "Py_RunMain") == [
        "getppid", "leaf", "compare", "qsort_r", "through_c", "main", "<module>", "Py_RunMain"]
    for stack in stacks:
        after = [outer for inner, outer in zip(stack, stack[1:])
                 if mixed.call_of(inner) and not mixed.call_of(outer)]
        assert after == [frame for frame in stack if LOOP in frame]


def test_one_recording_answers_each_kind_of_call(known, dtanalyze):
    capture = known[0]
    stacks = stacks_of(dtanalyze, capture)
    assert stacks_of(dtanalyze, capture, "ustack(400, 8192)") == stacks
    assert stacks_of(dtanalyze, capture, "jstack(5)") == [stack[:5] for stack in stacks]
    for call in "ustack(400)", "ustack(400, 0)":
        assert stacks_of(dtanalyze, capture, call) == [*map(mixed.native, stacks)]
    counted = dtanalyze("-qn", 'syscall::getppid:entry /execname != "sh"/ '
                        "{ @[jstack(400)] = count(); }", capture)
    assert sorted(parse(counted.stdout).elements()) == sorted(stacks)


def test_edits_keep_the_frames_and_redact_hides_them(known, dtanalyze, dttool, tmp_path):
    stacks = stacks_of(dtanalyze, known[0])
    dttool("cut", "--probe", "syscall::getppid:entry", "-o", tmp_path / "cut.dtr", known[0])
    assert stacks_of(dtanalyze, tmp_path / "cut.dtr") == stacks
    dttool("redact", "--keep", "leaf", "--keep", "sh", "-o", tmp_path / "hidden.dtr", known[0])
    hidden = [call for stack in stacks_of(dtanalyze, tmp_path / "hidden.dtr")
              for call in mixed.calls(stack)]
    plain = [call for stack in stacks for call in mixed.calls(stack)]
    assert [call[2] for call in hidden] == [0] * len(plain)
    assert {name for name, _, _ in hidden if not name.startswith("r_")} == {"leaf"}
    assert all(part.startswith("r_") for _, path, _ in hidden for part in path.split("/") if part)


def test_a_reader_may_ignore_the_functions(known, monkeypatch):
    monkeypatch.delitem(plain_reader.RECORDS, 10)
    assert plain_reader.Capture(known[0]).end


def test_a_stack_that_was_cut_says_so(python, record, dtanalyze):
    program = "import os\ndef f(n): return f(n - 1) if n else os.getppid()\nf(200)"
    capture = record("syscall::getppid:entry { jstack(30); }", [python, "-c", program])
    whole = dtanalyze("-q", capture)
    [stack] = mixed.printed(whole.stdout)
    assert len(stack) == 30 and set(mixed.names(stack)) == {"f"} and not whole.stderr
    more = dtanalyze("--strict", "-qn", "syscall::getppid:entry { jstack(100); }", capture,
                     status=3)
    assert set(mixed.names(mixed.printed(more.stdout)[0])) == {"f"}


def test_samples_have_the_whole_chain(python, record, dtanalyze):
    capture = record("syscall::getppid:entry { self->on = 1; } "
                     "profile-997 /self->on && arg1/ { @[jstack(200)] = count(); }",
                     [python, "-c", BUSY])
    stacks = parse(dtanalyze("-q", capture).stdout)
    chains = [["<genexpr>", "inner", "__init__", "outer", "<module>"],
              ["<lambda>", "__init__", "outer", "<module>"]]
    whole = sum(count for stack, count in stacks.items() if INCOMPLETE not in stack and
                [name.split(".")[-1] for name in mixed.names(stack)] in
                [chain[skipped:] for chain in chains for skipped in range(len(chain) - 1)])
    assert stacks.total() > 200 and whole >= 0.99 * stacks.total()


def test_a_crash_has_names_though_the_process_is_gone(python, record, dtanalyze, tmp_path):
    capture = record("proc:::signal-handle { jstack(); }", [python, "-c", CRASH], cwd=tmp_path)
    [stack] = mixed.printed(dtanalyze("-q", capture).stdout)
    assert mixed.names(stack) == ["string_at", "fall", "<module>"]


def test_corrupt_frames_cost_only_their_stack(python, record, dtanalyze):
    capture = record(mixed.AT_GETPPID, [python, "-c", CORRUPT])
    hidden, cyclic, wild, sound = mixed.printed(dtanalyze("-q", capture).stdout)
    assert mixed.names(hidden) == [] and hidden[-1] == INCOMPLETE
    assert set(mixed.names(cyclic)) == {"victim"}
    assert mixed.names(wild) == ["victim"] and wild[-1] == INCOMPLETE
    assert mixed.names(sound) == ["<module>"] and sound[-1] != INCOMPLETE


def test_a_wait_names_the_function_that_made_it(python, record, dtanalyze):
    capture = record("sched:::off-cpu, sched:::on-cpu { @[probename, jstack()] = count(); }",
                     [python, "-c", SLEEPER, "nap"])
    for probe in "off-cpu", "on-cpu":
        stacks = parse(dtanalyze("-qn", f"sched:::{probe} {{ @[jstack()] = count(); }}",
                                 capture).stdout)
        assert ["nap", "<module>"] in map(mixed.names, stacks)


def test_a_census_names_where_a_running_process_hangs(python, bpf, dtrec, dtanalyze, tmp_path):
    with subprocess.Popen([python, "-c", SLEEPER], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: Path(f"/proc/{process.pid}/syscall").read_text().split()[1:2] == ["0x0"],
                   "it to read its input")
        dtrec("--tree", "-p", process.pid, "-d", "10ms", "-s", ROOT / "samples/stuck.d",
              "-o", tmp_path / "c.dtr")
    assert mixed.names(dtanalyze(tmp_path / "c.dtr").stdout.splitlines()) == ["listen", "<module>"]


def test_a_stack_from_before_the_recorder_knew_of_the_interpreter_says_so(python, bpf, dtrec,
                                                                          dtanalyze, tmp_path):
    with Process(["sh", "-c", 'echo ready; read go; exec "$@"', "-", python, "-ISc",
                  "import posix; posix.getppid(); print('called'); input()"],
                 stdin=subprocess.PIPE, bufsize=0) as late:
        late.wait_for("ready")
        with dtrec.start("--tree", "-p", late.pid, "-n", mixed.AT_GETPPID,
                         "-o", tmp_path / "c.dtr") as recorder:
            recorder.wait_for("matched")
            recorder.signal(signal.SIGSTOP)
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            late.popen.stdin.write(b"\n")
            late.wait_for("called")
            recorder.signal(signal.SIGCONT)
            late.finish(input="\n")
            recorder.finish()
    [stack] = mixed.printed(dtanalyze("-q", tmp_path / "c.dtr").stdout)
    assert mixed.outline(stack, LOOP) == [LOOP] and stack[-1] == INCOMPLETE


def test_an_interpreter_in_a_container_that_has_gone(record, dtanalyze, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("making namespaces needs root")
    script = (f"mount -t tmpfs none {tmp_path}; cp /usr/bin/python3 {tmp_path}/app; "
              f"exec {tmp_path}/app -c 'import json, os; os.getppid()'")
    capture = record(mixed.AT_GETPPID,
                     ["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script])
    assert mixed.calls(mixed.printed(dtanalyze("-q", capture).stdout)[-1]) == [
        ("<module>", "<string>", 1)]


def test_libpython_in_another_program(record, dtanalyze, tmp_path):
    (tmp_path / "host.c").write_text("int Py_BytesMain(int, char **);\n"
                                     "int main(int n, char **v) { return Py_BytesMain(n, v); }\n")
    run("gcc", "-o", tmp_path / "host", tmp_path / "host.c",
        "-l:libpython{}.{}.so.1.0".format(*sys.version_info))
    capture = record(mixed.AT_GETPPID, [tmp_path / "host", "-c", "import json, os; os.getppid()"])
    [stack] = mixed.printed(dtanalyze("-q", capture).stdout)
    assert mixed.outline(stack, LOOP, "main") == ["<module>", LOOP, "main"]


def test_an_unknown_version_gives_native_frames_and_one_note(bpf, dtrec, dtanalyze, tmp_path):
    future = shutil.copy("/usr/bin/python3", tmp_path / "python3.99")
    symbol = [row for row in run("nm", "-D", future).rows if row[-1] == "Py_Version"]
    [segment] = [row for row in run("readelf", "-lW", future).rows if row[:1] == ["LOAD"] and
                 0 <= int(symbol[0][0], 16) - int(row[2], 16) < int(row[4], 16)]
    with open(future, "r+b") as file:
        file.seek(int(symbol[0][0], 16) - int(segment[2], 16) + int(segment[1], 16) + 2)
        file.write(bytes([99]))
    script = "import os; os.getppid(); os.getppid()"
    result = dtrec("--tree", "-n", mixed.AT_GETPPID, "-c", command_line([future, "-c", script]),
                   "-o", tmp_path / "c.dtr")
    assert result.stderr.count("is Python 3.99, whose frames cannot be read") == 1
    stacks = mixed.printed(dtanalyze("-q", tmp_path / "c.dtr").stdout)
    assert len(stacks) == 2
    assert all(mixed.outline(stack, LOOP) == [LOOP] for stack in stacks)
