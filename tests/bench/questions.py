"""The questions that are timed, in D and in SQL, and how to hold their answers equal."""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.measure import Timed, timed
from bench.tracers import DTANALYZE
from harness.process import Word


@dataclass
class Question:
    """A histogram for each key. The SQL gives rows of key, bucket and count."""

    name: str
    d: str
    sql: str


def _bucket(value: str) -> str:
    return f"1::BIGINT << floor(log2({value}))::INTEGER"


GROUP_BY = "syscall::: { @[execname, probefunc] = count(); }"

RESULTS = Question(
    "filtered group-by and quantize",
    "syscall:::return /arg0 > 0/ { @[execname, probefunc] = quantize(arg0); }",
    f"SELECT execname, probefunc, {_bucket('arg0')}, count(*) FROM events "
    "WHERE probename = 'return' AND arg0 > 0 GROUP BY ALL")

LATENCY = Question(
    "entry-to-return latency",
    "syscall:::entry { self->t = timestamp; } syscall:::return /self->t/ "
    "{ @[probefunc] = quantize(timestamp - self->t); self->t = 0; }",
    f"SELECT probefunc, {_bucket('elapsed')}, count(*) FROM ("
    "SELECT probefunc, probename, timestamp - "
    "lag(CASE probename WHEN 'entry' THEN timestamp END) "
    "OVER (PARTITION BY tid ORDER BY timestamp) AS elapsed FROM events) "
    "WHERE probename = 'return' AND elapsed IS NOT NULL GROUP BY ALL")

# The fields of `perf script`'s lines.
PRINT_ALL = r"""
syscall:::entry { printf("%16s %5d [%03d] %d: %s:%s (%x, %x, %x, %x, %x, %x)\n", execname, tid, cpu,
    timestamp, probefunc, probename, arg0, arg1, arg2, arg3, arg4, arg5); }
syscall:::return { printf("%16s %5d [%03d] %d: %s:%s = %d\n", execname, tid, cpu,
    timestamp, probefunc, probename, arg0); }"""


def ask(capture: Path, program: str, *flags: Word, **options: object) -> Timed:
    return timed(DTANALYZE, "-q", *flags, "-n", program, capture, **options)


def histogram_rows(output: str) -> list[list[str]]:
    """The buckets that are not empty in DTrace's layout, as the SQL gives them."""
    rows = []
    key: list[str] = []
    for line in output.splitlines():
        if bucket := re.fullmatch(r" *(-?\d+) \|[@ ]*(\d+) *", line):
            if bucket[2] != "0":
                rows.append([*key, *bucket.groups()])
        elif line.strip() and "- Distribution -" not in line:
            key = line.split()
    return rows


def check_equal(question: Question, ours: Timed, theirs: Timed) -> None:
    d, sql = sorted(histogram_rows(ours.result.stdout)), sorted(theirs.result.rows)
    assert d, f"{question.name}: the answer is empty"
    assert d == sql, (f"{question.name}: the answers differ: only ours has "
                      f"{[row for row in d if row not in sql][:5]}, only DuckDB's "
                      f"{[row for row in sql if row not in d][:5]}")
