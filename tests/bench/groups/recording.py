"""The cost of recording every system call, against other tracers."""

from functools import partial
from typing import Callable, Iterator, cast

from bench import tracers
from bench.lab import Lab
from bench.measure import Turns, interleave, peer
from bench.report import Row, at_most, paired_row
from bench.workloads import NOTHING, Workload
from harness.build import ROOT
from harness.process import Word

ORDER = 1
EMPTY = "empty BPF program"
STRACE = "`strace -f -o FILE`"


class Costs:
    """Nanoseconds for each event of a workload, turn by turn."""

    def __init__(self, lab: Lab, name: str, turns: int, ours: tuple[Word, ...],
                 others: dict[str, tracers.Tracer]) -> None:
        workload = cast(Workload, lab.workload(name))
        self.recording = lab.recording(workload)
        self.fault = ""
        capture = lab.work / "timed.dtr"

        def record() -> tracers.Trace:
            trace = tracers.trace(tracers.dtrec(capture, *ours), workload)
            self.fault = self.fault or tracers.capture_fault(capture)
            return trace

        contenders: dict[str, Callable[[], tracers.Trace]] = {
            "start": partial(tracers.trace, tracers.dtrec(lab.work / "start.dtr"), NOTHING),
            "dtrec": record,
            **{name: partial(tracers.trace, tracer, workload)
               for name, tracer in {"untraced": tracers.untraced, **others}.items()}}
        self._samples = interleave(lab.runs(turns), contenders, patience=50)

    def _beyond(self, name: str, base: str, figure: Callable[[tracers.Trace], float]) -> Turns:
        return [(figure(one) - figure(other)) * 1e9 / self.recording.events
                for one, other in zip(self._samples[name].runs, self._samples[base].runs)]

    def added(self, name: str) -> Turns:
        return self._beyond(name, "untraced", lambda trace: trace.seconds)

    def recorder_cpu(self) -> Turns:
        return self._beyond("dtrec", "start", lambda trace: trace.tracer_cpu_seconds)

    def row(self, measure: str, ours: Turns, rival: str, bound: float) -> Row:
        return paired_row(measure, self.recording.label, "ns", ours, rival, self.added(rival),
                          at_most(bound), self.fault)


def rows(lab: Lab) -> Iterator[Row]:
    """Whole runs can tell only large costs from the noise, so the workloads are all calls."""
    def strace(command: list[Word]) -> list[Word]:
        return [peer("strace"), "-f", "-o", lab.work / "strace.txt", *command]

    perf = tracers.perf_record(lab.work / "timed.data")
    costs = Costs(lab, "loop", 15, (), {EMPTY: tracers.empty_bpf, "`perf record`": perf})
    yield costs.row("time added per event", costs.added("dtrec"), "`perf record`", 0.25)
    yield costs.row("recorder CPU per event", costs.recorder_cpu(), EMPTY, 0.5)
    costs = Costs(lab, "grep", 25, ("-s", ROOT / "samples/blackbox.d"), {STRACE: strace})
    yield costs.row("time added per event by `blackbox.d`", costs.added("dtrec"), STRACE, 0.05)
