"""The size of a capture."""

from typing import Callable, Iterator

from bench import tracers
from bench.lab import Lab, Recording
from bench.measure import MISSING, Missing
from bench.report import Row, at_most

ORDER = 4


def compressed_perf(recording: Recording) -> float:
    data = recording.directory / "compressed.data"
    tracers.trace(tracers.perf_record(data, "-z"), recording.workload)
    return data.stat().st_size / tracers.perf_events(data)


def parquet(recording: Recording) -> float:
    return recording.parquet.stat().st_size / recording.events


def compare(recording: Recording, peer: str, measure: Callable[[Recording], float],
            bound: float) -> Row:
    try:
        theirs = measure(recording)
    except Missing:
        theirs = MISSING
    return Row("bytes per event", recording.label, "B",
               recording.capture.stat().st_size / recording.events, peer, theirs, at_most(bound))


def rows(lab: Lab) -> Iterator[Row]:
    for recording in map(lab.recording, lab.workloads()):
        yield compare(recording, "`perf record -z`", compressed_perf,
                      0.33 if recording.workload.name == "loop" else 0.55)
        yield compare(recording, "Parquet, zstd", parquet, 0.7)
