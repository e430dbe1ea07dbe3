"""Starting up."""

from typing import Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import interleave, peer, seconds, timed
from bench.report import Row, at_most
from bench.workloads import NOTHING
from harness.process import Word

ORDER = 3


def first_event(lab: Lab) -> Iterator[Row]:
    def plain_perf(command: list[Word]) -> list[Word]:
        return [peer("perf"), "record", "--no-buildid-cache", "-e", tracers.SYSCALL_EVENTS,
                "-o", lab.work / "start.data", "--", *command]

    samples = interleave(lab.runs(), {
        "ours": lambda: tracers.trace(tracers.dtrec(lab.work / "start.dtr"), NOTHING),
        "perf": lambda: tracers.trace(plain_perf, NOTHING)})
    ours, theirs = (runs.median(lambda trace: trace.start_delay) for runs in samples.values())
    yield Row("time to the first event of `syscall:::`", NOTHING.name, "ms", ours * 1e3,
              "`perf record`", theirs * 1e3, at_most(0.5))
    ours, theirs = (runs.median(lambda trace: trace.tracer_cpu_seconds)
                    for runs in samples.values())
    yield Row("CPU to start and stop", NOTHING.name, "ms", ours * 1e3, "`perf record`",
              theirs * 1e3)


def listing(lab: Lab) -> Row:
    samples = interleave(lab.runs(), {"ours": lambda: timed(tracers.DTREC, "-l"),
                                      "bpftrace": lambda: timed(peer("bpftrace"), "-l")})
    ours, theirs = (runs.median(seconds) for runs in samples.values())
    lines = [runs.median(lambda run: len(run.result.rows)) for runs in samples.values()]
    return Row("listing every probe", "{:,.0f} lines and {:,.0f}".format(*lines), "ms", ours * 1e3,
               "`bpftrace -l`", theirs * 1e3, at_most(1))


def rows(lab: Lab) -> Iterator[Row]:
    yield from first_event(lab)
    yield listing(lab)
