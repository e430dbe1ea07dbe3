"""What Perfetto and pprof are told: the scheduler, flows, names and arguments; units."""

import json
import re
import shutil
from collections import Counter

import pytest

from harness.build import ROOT
from harness.process import run

GOLDEN = ROOT / "tests/format/golden"
# Each write waits until the reader sleeps in its read, so that each is a wake-up.
RELAY = """
import os, threading, time
bytes_in, bytes_out = os.pipe()
done = threading.Semaphore(0)
def relay():
    with open("/proc/thread-self/comm", "w") as name:
        name.write("a b=c-1 [0]")
    done.release()
    for _ in range(5):
        os.read(bytes_in, 1)
        done.release()
reader = threading.Thread(target=relay)
reader.start()
for _ in range(5):
    done.acquire()
    while open(f"/proc/self/task/{reader.native_id}/syscall").read().split()[1:2] != [
            hex(bytes_in)]:
        time.sleep(0.001)
    os.write(bytes_out, b"x")
reader.join()
os.access("/no/such/file", os.R_OK)
"""
READER = "a b=c-1 [0]"
LINE = re.compile(r"\S+-(?P<tid>\d+) \((?P<pid>\d+)\) \[(?P<cpu>\d+)\] \.{4} "
                  r"(?P<time>\d+\.\d{9}): (?P<event>\w+): (?P<rest>.*)", re.ASCII)


@pytest.fixture(scope="module")
def relay(record):
    return record("syscall:::, sched:::on-cpu, sched:::off-cpu, sched:::wakeup, sched:::enqueue",
                  ["/usr/bin/python3", "-ISc", RELAY], "-b", "32m")


def timeline(dtanalyze, capture, program):
    return json.loads(dtanalyze("--format", "perfetto", "-n", program, capture).stdout_bytes)


def ftrace(trace):
    lines = [LINE.fullmatch(line) for line in trace["systemTraceEvents"].splitlines()[1:]]
    return [{**line.groupdict(), "time": int(line["time"].replace(".", "")),
             **dict(word.split("=") for word in line["rest"].split(" ") if word != "==>")}
            for line in lines]


def names(trace, kind, key):
    return {event["args"]["name"]: event[key] for event in trace["traceEvents"]
            if event["name"] == f"{kind}_name"}


def test_switches_give_each_thread_its_time_on_a_cpu(dtanalyze, relay):
    trace = timeline(dtanalyze, relay, "sched::: {} sched:::on-cpu {}")
    since, ran, states = {}, Counter(), Counter()
    for line in ftrace(trace):
        if line.get("next_pid", "0") != "0":
            assert since.setdefault(line["next_pid"], line["time"]) == line["time"]
        elif line.get("prev_pid") in since:
            ran[line["prev_pid"]] += line["time"] - since.pop(line["prev_pid"])
            states[line["prev_comm"], line["prev_state"]] += 1
    truth = dtanalyze("-qn", """sched:::on-cpu { self->on = timestamp; }
        sched:::off-cpu /self->on/ { @[tid] = sum(timestamp - self->on); self->on = 0; }""", relay)
    assert ran == {tid: int(ns) for tid, ns in truth.rows} and len(ran) == 2
    shown = READER.replace(" ", "\u00a0").replace("=", "\uff1d")
    assert states[shown, "S"] >= 5 and states[shown, "X"] == 1


def test_half_of_the_switches_make_no_tracks(dtanalyze, relay):
    assert "systemTraceEvents" not in timeline(dtanalyze, relay, "sched:::on-cpu")


def test_a_wakeup_is_a_flow_from_the_waker(dtanalyze, relay):
    trace = timeline(dtanalyze, relay, "syscall:::, sched:::")
    events, threads = trace["traceEvents"], names(trace, "thread", "tid")
    instants = {(it["tid"], it["ts"]): it["name"] for it in events if it["ph"] == "i"}
    starts, ends = ({it["id"]: it for it in events if it["ph"] == phase} for phase in "sf")
    assert starts.keys() == ends.keys()
    for number, start in starts.items():
        assert instants[start["tid"], start["ts"]] == "wakeup"
        assert instants[ends[number]["tid"], ends[number]["ts"]] == "woken"
    writes = [it for it in events if it["name"] == "write" and it["tid"] == threads["python3"]]
    assert [[ends[number]["tid"] for number, start in starts.items()
             if start["tid"] == write["tid"] and 0 < start["ts"] - write["ts"] < write["dur"]]
            for write in writes] == [[threads[READER]]] * 5
    wakers = Counter(line["tid"] for line in ftrace(trace)
                     if line["event"] == "sched_waking" and line["pid"] == str(threads[READER]))
    assert wakers[str(threads["python3"])] >= 5


def test_calls_have_their_arguments_and_a_process_its_name(dtanalyze, relay):
    calls = [it["args"] for it in timeline(dtanalyze, relay, "syscall:::")["traceEvents"]
             if it["ph"] == "X" and "/no/such/file" in it["args"]["entry"].get("arguments", "")]
    assert [(it["entry"]["arguments"].split(", ")[-1], it["return"]["result"])
            for it in calls] == [("R_OK", "-1 ENOENT (No such file or directory)")]
    trace = timeline(dtanalyze, relay, "syscall::read: /tid != pid/")
    assert set(names(trace, "thread", "pid")) == {READER}
    assert names(trace, "process", "pid")["python3"] == names(trace, "thread", "pid")[READER]


def test_a_function_has_its_arguments(dtanalyze, record):
    program = "pid$target:libc.so.6:umask:entry"
    capture = record(program, ["/usr/bin/python3", "-ISc", "import os; os.umask(0o27)"], "-Z")
    assert [it["args"]["arg0"] for it in timeline(dtanalyze, capture, program)["traceEvents"]
            if it["name"] == "umask:entry"] == [0o27]


@pytest.fixture
def pprof(dtanalyze, tmp_path):
    def read(program, capture):
        """The heading, and each sample type with its total."""
        dtanalyze("--format", "pprof", "-n", program, capture, "-o", tmp_path / "p.pb")
        raw = run(shutil.which("go") or pytest.skip("go is not installed"), "tool", "pprof", "-raw",
                  "-symbolize=none", tmp_path / "p.pb", env={"HOME": str(tmp_path)}).stdout
        heading, types, samples = re.match(r"(.*)Samples:\n(.*?)\n(.*)Locations", raw,
                                           re.DOTALL).groups()
        values = [map(int, line.split(":")[0].split()) for line in samples.splitlines()]
        return heading, dict(zip(types.split(), map(sum, zip(*values))))
    return read


def test_pprof_has_the_units_of_the_sums(pprof):
    _, types = pprof("""
        self uint64_t began;
        syscall::read:return /self->began/ {
            this->took = timestamp - self->began;
            @took[execname] = sum(this->took);
            @rounded[execname] = sum(this->took / 1000);
            @halved[execname] = sum(this->took / 2);
            @scaled[execname] = sum(this->took);
            @read[execname] = sum(arg0 > 0 ? arg0 : 0);
            @mixed[execname] = sum(arg0 + this->took);
            @guess_ms[execname] = sum(pid);
            @calls[execname] = count();
        }
        syscall::read:entry { self->began = timestamp; @descriptors[execname] = sum(arg0); }
        END { normalize(@scaled, 7); }""", ROOT / "samples/grep.dtr")
    assert list(types) == [
        "took/nanoseconds[dflt]", "rounded/microseconds", "halved/count", "scaled/count",
        "read/bytes", "mixed/count", "guess_ms/milliseconds", "calls/count", "descriptors/count"]


def test_pprof_has_the_cpu_time_of_samples(dtanalyze, pprof):
    program, period = "profile-97 { @[stack()] = count(); }", round(1e9 / 97)
    [[count]] = dtanalyze("-qn", "profile-97 { @ = count(); }", GOLDEN / "profile.dtr").rows
    heading, types = pprof(program, GOLDEN / "profile.dtr")
    assert f"PeriodType: cpu nanoseconds\nPeriod: {period}\n" in heading
    assert types == {"@/count[dflt]": int(count), "cpu/nanoseconds": int(count) * period}
