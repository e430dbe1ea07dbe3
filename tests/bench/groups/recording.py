"""The cost of recording every system call."""

from functools import cache, partial
from typing import Callable, Iterator, cast

from bench import tracers
from bench.lab import Lab
from bench.measure import Turns, interleave
from bench.report import Row, at_most, paired_row
from bench.workloads import NOTHING, Workload

ORDER = 1
EMPTY = "empty BPF program"
REJECT_ALL = 'syscall::: /execname == "nothing"/ { @ = count(); }'
TURNS = {"loop": 15, "grep": 25, "build": 3, "pgbench": 7}


class Costs:
    """Nanoseconds for each event of a workload, turn by turn."""

    def __init__(self, lab: Lab, name: str) -> None:
        workload = cast(Workload, lab.workload(name))
        self.recording = lab.recording(workload)
        self.fault = ""
        capture = lab.work / "timed.dtr"

        def record() -> tracers.Trace:
            trace = tracers.trace(tracers.dtrec(capture), workload)
            self.fault = self.fault or tracers.capture_fault(capture)
            return trace

        others: dict[str, tracers.Tracer] = {"untraced": tracers.untraced,
                                             EMPTY: tracers.empty_bpf}
        if name == "loop":
            others["rejected"] = tracers.dtrec(lab.work / "rejected.dtr", "-n", REJECT_ALL)
        others["perf"] = tracers.perf_record(lab.work / "timed.data")
        contenders: dict[str, Callable[[], tracers.Trace]] = {
            "start": partial(tracers.trace, tracers.dtrec(lab.work / "start.dtr"), NOTHING),
            "dtrec": record,
            **{name: partial(tracers.trace, tracer, workload) for name, tracer in others.items()}}
        self._samples = interleave(lab.runs(TURNS[name]), contenders, patience=50)

    def _beyond(self, name: str, base: str, figure: Callable[[tracers.Trace], float]) -> Turns:
        return [(figure(one) - figure(other)) * 1e9 / self.recording.events
                for one, other in zip(self._samples[name].runs, self._samples[base].runs)]

    def added(self, name: str) -> Turns:
        return self._beyond(name, "untraced", lambda trace: trace.seconds)

    def recorder_cpu(self) -> Turns:
        return self._beyond("dtrec", "start", lambda trace: trace.tracer_cpu_seconds)


def rows(lab: Lab) -> Iterator[Row]:
    costs_of = cache(partial(Costs, lab))
    for name in filter(lab.workload, lab.chosen):
        costs = costs_of(name)
        row = partial(paired_row, workload=costs.recording.label, unit="ns", fault=costs.fault)
        added = partial(row, "time added per event", ours=costs.added("dtrec"))
        yield added(peer=EMPTY, theirs=costs.added(EMPTY), target=at_most(1.5))
        yield added(peer="`perf record`", theirs=costs.added("perf"), target=at_most(0.25))
        # Only the loop makes enough calls for the empty program's cost to stand out from the noise.
        yield row("recorder CPU per event", ours=costs.recorder_cpu(), peer=f"{EMPTY} on the loop",
                  theirs=costs_of("loop").added(EMPTY), target=at_most(0.5))
        if name == "loop":
            yield row("time added per rejected event", ours=costs.added("rejected"), peer=EMPTY,
                      theirs=costs.added(EMPTY), target=at_most(1.2))
