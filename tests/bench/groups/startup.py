"""Starting up."""

from pathlib import Path
from typing import Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import interleave, peer, seconds, timed
from bench.report import Row, at_most
from bench.workloads import NOTHING
from harness.build import ROOT
from harness.process import Word

ORDER = 3


def first_event(lab: Lab, name: str, program: tuple[Word, ...], events: str,
                bound: float) -> Iterator[Row]:
    def plain_perf(command: list[Word]) -> list[Word]:
        return [peer("perf"), "record", "--no-buildid-cache", "-e", events,
                "-o", lab.work / "start.data", "--", *command]

    samples = interleave(lab.runs(15), {
        "ours": lambda: tracers.trace(tracers.dtrec(lab.work / "start.dtr", *program), NOTHING),
        "perf": lambda: tracers.trace(plain_perf, NOTHING)})
    ours, theirs = (runs.median(lambda trace: trace.start_delay) for runs in samples.values())
    yield Row(f"time to the first event of `{name}`", NOTHING.name, "ms", ours * 1e3,
              "`perf record`", theirs * 1e3, at_most(bound))
    ours, theirs = (runs.median(lambda trace: trace.tracer_cpu_seconds)
                    for runs in samples.values())
    yield Row(f"CPU to start and stop `{name}`", NOTHING.name, "ms", ours * 1e3, "`perf record`",
              theirs * 1e3)


def events_of(script: Path) -> str:
    """Its tracepoints as perf names them, and samples with stacks."""
    wanted = tracers.tracepoints_of(script)
    found = Path("/sys/kernel/tracing/available_events").read_text().split()
    return ",".join([*(event for event in found if event.split(":")[1] in wanted),
                     "cpu-clock/freq=99,call-graph=dwarf/"])


def listing(lab: Lab) -> Row:
    samples = interleave(lab.runs(15), {"ours": lambda: timed(tracers.DTREC, "-l"),
                                        "bpftrace": lambda: timed(peer("bpftrace"), "-l")})
    ours, theirs = (runs.median(seconds) for runs in samples.values())
    lines = [runs.median(lambda run: len(run.result.rows)) for runs in samples.values()]
    return Row("listing every probe", "{:,.0f} lines and {:,.0f}".format(*lines), "ms", ours * 1e3,
               "`bpftrace -l`", theirs * 1e3, at_most(1))


def rows(lab: Lab) -> Iterator[Row]:
    yield from first_event(lab, "syscall:::", (), tracers.SYSCALL_EVENTS, 0.5)
    script = ROOT / "samples/blackbox.d"
    yield from first_event(lab, script.name, ("-s", script), events_of(script), 1)
    yield listing(lab)
