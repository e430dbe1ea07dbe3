"""Profiles with jstack() in each runtime."""

import ctypes
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import Callable, Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import MISSING, Missing, peer
from bench.report import Row, at_least, at_most
from bench.servers import writes_of
from bench.spells import SETTLING_SECONDS, UNTRACED, Switch, alternate, libc, ratio_doubt
from harness import stacks
from harness.process import Process, Word, run, wait_until

ORDER = 6
PROFILE = "profile-99 /arg1/ { @[jstack()] = count(); }"
RESOLUTION = 0.004
PATIENCE = 30
CPU_SECONDS = 10
WARM_UP_PIECES = 10_000

# Each keeps a core busy in a library of its own language, and writes once for each piece of work.
PYTHON = """
import ast, os
tree = ast.parse("def f(x):\\n for y in x:\\n  if y: yield [g(z + 1) for z in y if z.a[0] > 2]")
sink = os.open(os.devnull, os.O_WRONLY)
while True:
    os.write(sink, ast.unparse(tree).encode())
"""
RUBY = """
require "pp"
value = {a: [1, {b: [2, "three", {c: 4..5}]}], d: Struct.new(:e).new([6])}
sink = File.open(File::NULL, "w")
loop { sink.syswrite(value.pretty_inspect) }
"""
JAVA = """
class Busy {
    public static void main(String[] arguments) throws Exception {
        var sink = new java.io.FileOutputStream("/dev/null");
        for (long i = 0;; i++)
            sink.write(String.format("%,d and %s", i, java.time.Duration.ofMillis(i))
                           .replaceAll("[0-9]+", "<$0>").getBytes());
    }
}
"""
GO = """
package main
import ("encoding/json"; "os")
func main() {
    sink, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
    text := []byte(`{"a": [1, {"b": [2, "three", {"c": 4.5}]}], "d": {"e": [6, null]}}`)
    for {
        var value any
        json.Unmarshal(text, &value)
        json.NewEncoder(sink).Encode(value)
    }
}
"""
NODE = """
const fs = require("fs"), util = require("util"), sink = fs.openSync("/dev/null", "w");
const value = {a: [1, {b: [2, "three", new Map([["c", 4.5]])]}], d: new Set([6])};
for (;;) fs.writeSync(sink, util.inspect(value, {depth: 9}));
"""


def java(work: Path) -> list[Word]:
    (work / "Busy.java").write_text(JAVA)
    return [peer("java"), "Busy.java"]


def go(work: Path) -> list[Word]:
    (work / "busy.go").write_text(GO)
    run(peer("go"), "build", "-ldflags=-s -w", "busy.go", cwd=work)
    return [work / "busy"]


# Each gives the command, to be run in the directory.
RUNTIMES: dict[str, Callable[[Path], list[Word]]] = {
    "Python": lambda work: [peer("/usr/bin/python3"), "-Ic", PYTHON],
    "Ruby": lambda work: [peer("/usr/bin/ruby"), "-e", RUBY],
    "Java": java,
    "Go": go,
    "Node": lambda work: [peer("node"), "--perf-basic-prof", "--interpreted-frames-native-stack",
                          "-e", NODE],
}


def dtrec(capture: Path, pid: int) -> list[Word]:
    return [tracers.DTREC, "--tree", "-p", pid, "-n", PROFILE, "--force", "-o", capture]


def fault_of(capture: Path) -> str:
    """A figure counts only for a recording that did its job."""
    printed = stacks.parse(run(tracers.DTANALYZE, "-q", capture).stdout)
    if not printed or stacks.share(printed, stacks.INCOMPLETE) > 0.01:
        return "too many broken stacks"
    return tracers.capture_fault(capture)


def speed(lab: Lab, name: str, pid: int) -> Row:
    capture = lab.work / "runtime.dtr"
    with ExitStack() as stack:
        switch = Switch(stack, dtrec(capture, pid), capture, has_tracepoints=False)
        rates = alternate(writes_of(pid), {"ours": switch},
                          lambda rates: ratio_doubt(rates["ours"], rates[UNTRACED]) < RESOLUTION,
                          PATIENCE * lab.scale)
        switch.finish()
    untraced = mean(rates[UNTRACED])
    return Row("speed when sampled at 99 Hz", name, "pieces/s", mean(rates["ours"]), UNTRACED,
               untraced, at_least(0.99), ratio_doubt(rates["ours"], rates[UNTRACED]) * untraced,
               fault_of(capture))


def cpu_seconds(pid: int) -> float:
    """Of all its threads, also those that have ended."""
    clock = ctypes.c_int()
    if libc.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise ProcessLookupError(pid)
    return time.clock_gettime(clock.value)


def recorder_share(lab: Lab, name: str, pid: int) -> Row:
    """Over a stretch of a recording that has settled."""
    capture = lab.work / "runtime.dtr"
    with Process(dtrec(capture, pid)) as recorder:
        recorder.wait_for("matched")
        time.sleep(SETTLING_SECONDS)
        ours, busy = cpu_seconds(recorder.pid), cpu_seconds(pid)
        time.sleep(CPU_SECONDS * lab.scale)
        ours, busy = cpu_seconds(recorder.pid) - ours, cpu_seconds(pid) - busy
        recorder.signal(signal.SIGINT)
        recorder.finish()
    return Row("recorder CPU at 99 Hz", name, "s", ours, "the program", busy, at_most(0.01),
               fault=fault_of(capture))


def runtime_rows(lab: Lab, name: str) -> Iterator[Row]:
    with ExitStack() as stack:
        busy = stack.enter_context(Process(RUNTIMES[name](lab.work), cwd=lab.work))
        stack.callback(Path(f"/tmp/perf-{busy.pid}.map").unlink, missing_ok=True)
        wait_until(lambda: writes_of(busy.pid)()[1] > WARM_UP_PIECES, f"{name} to warm up")
        yield speed(lab, name, busy.pid)
        yield recorder_share(lab, name, busy.pid)


def rows(lab: Lab) -> Iterator[Row]:
    for name in RUNTIMES:
        try:
            yield from runtime_rows(lab, name)
        except Missing as missing:
            yield Row("speed when sampled at 99 Hz", name, "", MISSING, str(missing), MISSING)
