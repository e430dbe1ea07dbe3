"""Timing commands, and taking turns between them.

A figure that could not be taken, for want of a peer, is NaN, which arithmetic carries to its row.
"""

import math
import os
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Generic, Mapping, TypeVar

from harness.build import RELEASE, make
from harness.process import Result, Word, run

MISSING = math.nan
TIMEOUT = 900
Sample = TypeVar("Sample")
Turns = list[float]  # a figure from each turn of interleave()


class Missing(Exception):
    """A peer that is not installed."""


def cores() -> int:
    return len(os.sched_getaffinity(0))


def peer(name: str) -> str:
    path = shutil.which(name)
    if not path:
        raise Missing(name)
    return path


def helper(name: str) -> Path:
    """The program built from tests/bench/programs/NAME.c."""
    return make(RELEASE / "bench" / name)


@dataclass
class Usage:
    """What a command and the children that it waited for took."""

    start: float  # on time.monotonic()'s clock
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @staticmethod
    def read(path: Path) -> "Usage":
        start, elapsed, cpu, peak = map(int, path.read_text().split())
        return Usage(start / 1e9, elapsed / 1e9, cpu / 1e9, peak)


@dataclass
class Timed(Usage):
    result: Result


def timed(*words: Word, **options: Any) -> Timed:
    with tempfile.NamedTemporaryFile() as usage:
        result = run(helper("stopwatch"), usage.name, *words, timeout=TIMEOUT, **options)
        return Timed(**vars(Usage.read(Path(usage.name))), result=result)


def median(turns: Turns) -> float:
    return statistics.median(turns) if turns else MISSING


def doubt(turns: Turns) -> float:
    """Twice the standard error of their median, taking them to be normally distributed."""
    if len(turns) < 2:
        return 0
    return 2 * statistics.stdev(turns) * math.sqrt(math.pi / 2 / len(turns))


@dataclass
class Samples(Generic[Sample]):
    """One contender's runs. There are none if it is missing."""

    runs: list[Sample]

    def median(self, figure: Callable[[Sample], float]) -> float:
        return median([figure(run) for run in self.runs])


def seconds(usage: Usage) -> float:
    return usage.seconds


def interleave(runs: int, contenders: Mapping[str, Callable[[], Sample]],
               patience: float = 15) -> dict[str, Samples[Sample]]:
    """Runs each in turn, `runs` times over, so that a drift in the machine touches all alike.

    A contender that has used up `patience` seconds sits out the remaining turns.
    """
    samples: dict[str, Samples[Sample]] = {name: Samples([]) for name in contenders}
    spent = dict.fromkeys(contenders, 0.0)
    for _ in range(runs):
        for name, contender in contenders.items():
            if spent[name] > patience:
                continue
            started = time.monotonic()
            try:
                samples[name].runs.append(contender())
            except Missing:
                pass
            spent[name] += time.monotonic() - started
    return samples
