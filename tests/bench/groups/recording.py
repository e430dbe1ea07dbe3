"""The cost of recording every system call."""

from functools import partial
from typing import Callable, Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import interleave
from bench.report import Row, at_most
from bench.workloads import NOTHING, Workload

ORDER = 1
EMPTY = "empty BPF program"
REJECT_ALL = 'syscall::: /execname == "nothing"/ { @ = count(); }'


def workload_rows(lab: Lab, workload: Workload) -> Iterator[Row]:
    is_loop = workload.name == "loop"
    recording = lab.recording(workload)
    capture = lab.work / "timed.dtr"
    faults = set()

    def record() -> tracers.Trace:
        trace = tracers.trace(tracers.dtrec(capture), workload)
        faults.add(tracers.capture_fault(capture))
        return trace

    others = {"untraced": tracers.untraced, EMPTY: tracers.empty_bpf,
              "perf": tracers.perf_record(lab.work / "timed.data")}
    if is_loop:
        others["rejected"] = tracers.dtrec(lab.work / "rejected.dtr", "-n", REJECT_ALL)
    contenders: dict[str, Callable[[], tracers.Trace]] = {
        "dtrec": record,
        "start": partial(tracers.trace, tracers.dtrec(lab.work / "start.dtr"), NOTHING),
        **{name: partial(tracers.trace, tracer, workload) for name, tracer in others.items()}}
    samples = interleave(lab.runs(5 if workload.name in ("loop", "grep") else 3), contenders)

    def each(trace: tracers.Trace) -> float:
        return trace.seconds * 1e9 / recording.events

    def cpu(trace: tracers.Trace) -> float:
        return trace.tracer_cpu_seconds * 1e9 / recording.events

    added = {name: runs.median(each) - samples["untraced"].median(each)
             for name, runs in samples.items()}
    # On a real workload the few nanoseconds of tracing can be less than its own variation.
    noise = 0 if is_loop else samples["untraced"].spread(each)
    row = partial(Row, workload=recording.label, unit="ns", noise=noise, fault=max(faults))
    yield row("time added per event", ours=added["dtrec"], peer=EMPTY, theirs=added[EMPTY],
              target=at_most(1.5))
    yield row("time added per event", ours=added["dtrec"], peer="`perf record`",
              theirs=added["perf"], target=at_most(0.25))
    recorder_cpu = samples["dtrec"].median(cpu) - samples["start"].median(cpu)
    yield row("recorder CPU per event", ours=recorder_cpu, peer=EMPTY, theirs=added[EMPTY],
              target=at_most(0.5), noise=noise * 0.5)
    if is_loop:
        yield row("time added per rejected event", ours=added["rejected"], peer=EMPTY,
                  theirs=added[EMPTY], target=at_most(1.2))


def rows(lab: Lab) -> Iterator[Row]:
    for workload in lab.workloads():
        yield from workload_rows(lab, workload)
