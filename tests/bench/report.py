"""Rows of figures, as Markdown for the terminal and for the manual."""

import math
import operator
import os
import platform
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

from bench.measure import Turns, cores, doubt, median
from harness.process import run

HEADER = ("measure", "workload", "ours", "beside", "theirs", "ratio", "target", "result")
AT_TARGET = "at the target"
UNRESOLVED = "not resolved"
RESOLUTION = 0.1  # a figure is printed only if its noise is at most this share of it
PEERS = ("perf", "bpftrace", "duckdb")
COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "≤": operator.le, "≥": operator.ge, ">": operator.gt}


@dataclass
class Target:
    """A bound on ours divided by theirs."""

    sign: str
    bound: float

    def met_by(self, ratio: float) -> bool:
        return COMPARISONS[self.sign](ratio, self.bound)


def at_most(bound: float) -> Target:
    return Target("≤", bound)


def at_least(bound: float) -> Target:
    return Target("≥", bound)


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


@dataclass
class Row:
    measure: str
    workload: str
    unit: str
    ours: float
    peer: str
    theirs: float
    target: Target | None = None
    noise: float = 0  # twice the standard error of its distance from the target, in `unit`
    fault: str = ""  # misses the target whatever the ratio
    resolution: float = math.inf  # what the ratio's noise must also be under, to be printed

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs if min(self.ours, self.theirs) > 0 else math.nan

    @property
    def is_resolved(self) -> bool:
        return (min(self.ours, self.theirs) > 0 and self.noise <= RESOLUTION * self.ours
                and self.noise < self.resolution * self.theirs)

    @property
    def verdict(self) -> str:
        if math.isnan(self.ours) or math.isnan(self.theirs):
            return "peer missing"
        if min(self.ours, self.theirs) <= 0:
            return UNRESOLVED
        if not self.target:
            return "" if self.is_resolved else UNRESOLVED
        if self.fault:
            return "missed"
        if abs(self.ours - self.target.bound * self.theirs) < self.noise:
            return AT_TARGET if self.is_resolved else UNRESOLVED
        return "met" if self.target.met_by(self.ratio) else "missed"

    def cells(self) -> tuple[str, ...]:
        is_too_noisy = not self.is_resolved and not math.isnan(self.ours + self.theirs)

        def figure(value: float, unit: str) -> str:
            return "–" if math.isnan(value) or is_too_noisy else number(value) + unit
        ratio = figure(self.ratio, "×")
        if self.noise and ratio != "–":
            ratio += f" ±{self.noise / self.theirs:.2g}"
        return (self.measure, self.workload, figure(self.ours, f" {self.unit}"), self.peer,
                figure(self.theirs, f" {self.unit}"), ratio,
                f"{self.target.sign} {self.target.bound:g}×" if self.target else "",
                ": ".join(filter(None, (self.verdict, self.fault))))


def paired_row(measure: str, workload: str, unit: str, ours: Turns, peer: str, theirs: Turns,
               target: Target, fault: str = "") -> Row:
    """For figures that vary from turn to turn by as much as they may be from the target."""
    gaps = [one - target.bound * other for one, other in zip(ours, theirs)]
    return Row(measure, workload, unit, median(ours), peer, median(theirs), target, doubt(gaps),
               fault)


@dataclass
class Table:
    name: str
    title: str
    rows: list[Row] = field(default_factory=list)
    failure: str = ""

    def markdown(self) -> str:
        lines = [HEADER, ("---",) * len(HEADER), *(row.cells() for row in self.rows)]
        text = f"### {self.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return text + (f"\nFAILED: {self.failure}\n" if self.failure else "")


def machine(scale: float = 1) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = []
    for name in PEERS:
        said = run(name, "--version").stdout if shutil.which(name) else ""
        version = re.search(r"\d[\d.]+", said)
        versions.append(f"{name} {version[0] if version else 'missing'}")
    return (f"{cores()} cores of {model[1] if model else platform.machine()}, "
            f"{memory:.0f} GiB, Linux {platform.release().split('-')[0]}; {', '.join(versions)}."
            + ("" if scale == 1 else f" Run at {scale:g} of the full size.") + "\n")


def tally(tables: list[Table]) -> str:
    counts = Counter(row.verdict for table in tables for row in table.rows if row.verdict)
    counts.update("groups failed" for table in tables if table.failure)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())


def update(page: Path, tables: list[Table]) -> None:
    """Replaces what stands between <!-- bench NAME --> and <!-- end -->, if the page has them."""
    text = page.read_text()
    blocks = {table.name: table.markdown() for table in tables if not table.failure}
    for name, body in {"machine": machine(), **blocks}.items():
        block = f"<!-- bench {name} -->\n{body}\n<!-- end -->\n"
        old = re.search(rf"<!-- bench {name} -->\n.*?<!-- end -->\n", text, re.DOTALL)
        text = text.replace(old[0], block) if old else text
    page.write_text(text)
