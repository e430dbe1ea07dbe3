"""What the groups share in one run. Each recording is made once, when it is first needed."""

from functools import cached_property
from pathlib import Path
from typing import Iterator

from bench import duckdb, tracers
from bench.workloads import WORKLOADS, Workload, loop_of

LONG_LOOP_EVENTS = 100_000_000


class Recording:
    """A workload's system calls, as each tool stores them. A peer's file may raise Missing."""

    def __init__(self, directory: Path, workload: Workload) -> None:
        directory.mkdir()
        self.directory = directory
        self.workload = workload
        self.capture = directory / "capture.dtr"
        self.seconds = tracers.trace(tracers.dtrec(self.capture), workload).seconds
        self.events = tracers.capture_events(self.capture)

    @property
    def label(self) -> str:
        return f"{self.workload.name}, {self.events / 1e6:.3g} M events"

    @cached_property
    def parquet(self) -> Path:
        duckdb.export(self.capture, self.directory / "events.parquet")
        return self.directory / "events.parquet"

    @cached_property
    def perf_data(self) -> Path:
        tracers.trace(tracers.perf_record(self.directory / "perf.data"), self.workload)
        return self.directory / "perf.data"

    @cached_property
    def perf_events(self) -> int:
        return tracers.perf_events(self.perf_data)


class Lab:
    def __init__(self, work: Path, scale: float, runs: int | None, chosen: list[str]) -> None:
        self.work = work
        self.scale = scale
        self.chosen = chosen
        self._runs = runs
        self._workloads: dict[str, Workload | None] = {}
        self._recordings: dict[str, Recording] = {}

    def runs(self, usual: int) -> int:
        return self._runs or usual

    def workload(self, name: str) -> Workload | None:
        """None if what it needs is not installed."""
        if name not in self._workloads:
            self._workloads[name] = WORKLOADS[name](self.work, self.scale)
        return self._workloads[name]

    def workloads(self) -> Iterator[Workload]:
        return filter(None, map(self.workload, self.chosen))

    def recording(self, workload: Workload) -> Recording:
        key = str(workload.command)
        if key not in self._recordings:
            self._recordings[key] = Recording(self.work / str(len(self._recordings)), workload)
        return self._recordings[key]

    def long_loop(self, share: float = 1) -> Recording:
        return self.recording(loop_of(int(LONG_LOOP_EVENTS * self.scale * share)))
