"""What sampling with jstack() costs an interpreter."""

import math
from contextlib import ExitStack
from statistics import mean
from typing import Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import MISSING, Missing, peer, timed
from bench.report import Row, at_least, at_most
from bench.servers import writes_of
from bench.spells import UNTRACED, SamplingSwitch, alternate, ratio_doubt
from harness.process import Process, Word

ORDER = 6
PROFILE = "profile-99 /arg1/ { @[jstack()] = count(); }"
RESOLUTION = 0.004
PATIENCE = 120
CPU_SECONDS = 20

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
RUNTIMES: dict[str, list[Word]] = {
    "Python": ["/usr/bin/python3", "-Ic", PYTHON],
    "Ruby": ["/usr/bin/ruby", "-e", RUBY],
    "Java": ["java", "Busy.java"],
}


def dtrec(lab: Lab, pid: int) -> list[Word]:
    return [tracers.DTREC, "--tree", "-p", pid, "-n", PROFILE, "--force",
            "-o", lab.work / "runtime.dtr"]


def speed(lab: Lab, name: str, pid: int) -> Row:
    capture = lab.work / "runtime.dtr"
    with ExitStack() as stack:
        switch = SamplingSwitch(stack, dtrec(lab, pid), capture)
        rates = alternate(writes_of(pid), {"ours": switch},
                          lambda rates: ratio_doubt(rates["ours"], rates[UNTRACED]) < RESOLUTION,
                          PATIENCE * lab.scale)
        switch.finish()
    untraced = mean(rates[UNTRACED])
    return Row("speed when sampled at 99 Hz", name, "pieces/s", mean(rates["ours"]), UNTRACED,
               untraced, at_least(0.99), ratio_doubt(rates["ours"], rates[UNTRACED]) * untraced,
               tracers.capture_fault(capture))


def recorder_share(lab: Lab, name: str, pid: int) -> Row:
    """Two lengths of recording, so that starting and stopping cancel out."""
    def cost(seconds: int) -> float:
        return timed(*dtrec(lab, pid), "-d", f"{seconds}s").cpu_seconds

    seconds = math.ceil(CPU_SECONDS * lab.scale)
    return Row("recorder CPU at 99 Hz", name, "s", cost(1 + seconds) - cost(1), "the busy core",
               seconds, at_most(0.01))


def rows(lab: Lab) -> Iterator[Row]:
    (lab.work / "Busy.java").write_text(JAVA)
    for name, (program, *arguments) in RUNTIMES.items():
        try:
            with Process([peer(str(program)), *arguments], cwd=lab.work) as busy:
                yield speed(lab, name, busy.pid)
                yield recorder_share(lab, name, busy.pid)
        except Missing as missing:
            yield Row("speed when sampled at 99 Hz", name, "", MISSING, str(missing), MISSING)
