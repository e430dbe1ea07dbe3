"""The report of a large capture."""

from typing import Iterator

from bench.lab import Lab
from bench.measure import interleave, seconds, timed
from bench.report import Row, at_most
from bench.tracers import DTANALYZE

ORDER = 7
MOST_SECONDS = 5
MOST_MEGABYTES = 5


def rows(lab: Lab) -> Iterator[Row]:
    recording = lab.long_loop(0.1)
    page = lab.work / "report.html"
    samples = interleave(lab.runs(3), {
        "ours": lambda: timed(DTANALYZE, "--report", page, recording.capture)})
    yield Row("time of `--report`", recording.label, "s", samples["ours"].median(seconds),
              "the limit", MOST_SECONDS, at_most(1))
    yield Row("size of the page", recording.label, "MB", page.stat().st_size / 1e6,
              "the limit", MOST_MEGABYTES, at_most(1))
