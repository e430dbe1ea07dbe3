"""The speed of a question."""

import subprocess
from contextlib import suppress
from typing import Callable, Iterator

from bench import duckdb
from bench.lab import Lab, Recording
from bench.measure import MISSING, Missing, Samples, Timed, interleave, peer, seconds, timed
from bench.questions import GROUP_BY, LATENCY, PRINT_ALL, RESULTS, Question, ask, check_equal
from bench.report import Row, at_least

ORDER = 5
UNIT = "M events/s"
PERF_REPORT = ("report", "--stdio", "--sort", "comm")


class Race:
    """perf may read a shorter recording of the same workload: its file takes 108 bytes an event."""

    def __init__(self, lab: Lab, ours: Recording, perfs: Recording) -> None:
        self.runs = lab.runs(15)
        self.ours = ours
        self.perfs = perfs
        self.perf_events = MISSING
        with suppress(Missing):
            self.perf_events = perfs.perf_events
        with suppress(Missing):
            assert ours.parquet.exists()

    def perf(self, command: tuple[str, ...]) -> Callable[[], Timed]:
        return lambda: timed(peer("perf"), *command, "-i", self.perfs.perf_data,
                             stdout=subprocess.DEVNULL)

    def row(self, measure: str, samples: dict[str, Samples[Timed]], rival: str,
            bound: float) -> Row:
        events = self.ours.events if rival == "DuckDB" else self.perf_events
        return Row(measure, self.ours.label, UNIT,
                   self.ours.events / samples["ours"].median(seconds) / 1e6, rival,
                   events / samples[rival].median(seconds) / 1e6, at_least(bound))

    def against_perf(self, measure: str, program: str, command: tuple[str, ...],
                     bound: float) -> Row:
        rival = f"`perf {command[0]}`"
        samples = interleave(self.runs, {
            "ours": lambda: ask(self.ours.capture, program, stdout=subprocess.DEVNULL),
            rival: self.perf(command)})
        return self.row(measure, samples, rival, bound)

    def against_both(self, question: Question, duckdb_bound: float, command: tuple[str, ...],
                     perf_bound: float) -> Iterator[Row]:
        rival = f"`perf {command[0]}`"
        samples = interleave(self.runs, {
            "ours": lambda: ask(self.ours.capture, question.d),
            "DuckDB": lambda: duckdb.query(self.ours.parquet, question.sql),
            rival: self.perf(command)})
        for ours, theirs in zip(samples["ours"].runs, samples["DuckDB"].runs):
            check_equal(question, ours, theirs)
        yield self.row(question.name, samples, "DuckDB", duckdb_bound)
        yield self.row(question.name, samples, rival, perf_bound)


def rows(lab: Lab) -> Iterator[Row]:
    for workload in lab.workloads():
        usual = lab.recording(workload)
        race = Race(lab, lab.long_loop() if workload.name == "loop" else usual, usual)
        yield race.against_perf("group-by", GROUP_BY, PERF_REPORT, 5)
        yield from race.against_both(RESULTS, 1, PERF_REPORT, 30)
        yield from race.against_both(LATENCY, 5, ("trace", "-s", "-o", "/dev/null"), 10)
        race = Race(lab, usual, usual)
        yield race.against_perf("a line for each event", PRINT_ALL, ("script",), 8)
