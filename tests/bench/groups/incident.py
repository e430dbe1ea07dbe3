"""Questions over a long recording of PostgreSQL under `blackbox.d`."""

from contextlib import suppress
from typing import Iterator

from bench import duckdb, tracers
from bench.lab import Lab
from bench.measure import MISSING, Missing, interleave, seconds, timed
from bench.questions import GROUP_BY, LATENCY, ask, check_equal
from bench.report import Row, at_least, at_most
from bench.tracers import DTANALYZE
from bench.workloads import PGBENCH_CLIENTS, Workload, pgbench_transactions
from harness.build import ROOT
from harness.process import run

ORDER = 4
LENGTH = 4  # times the usual run, for about 12 M events
BUSIEST = "sched:::off-cpu { @[tid] = count(); }"
GROUP_BY_SQL = "SELECT execname, probefunc, count(*) FROM events GROUP BY ALL"


def rows(lab: Lab) -> Iterator[Row]:
    usual = lab.workload("pgbench")
    if not usual:
        yield Row("time of `--summary`", "pgbench", "ms", MISSING, "PostgreSQL", MISSING)
        return
    each = LENGTH * pgbench_transactions(lab.scale) // PGBENCH_CLIENTS
    capture, panel, table = (lab.work / name for name in ("long.dtr", "panel.d", "long.duckdb"))
    tracers.trace(tracers.dtrec(capture, "-s", ROOT / "samples/blackbox.d"),
                  Workload("pgbench", [*usual.command[:-1], each]))
    label = f"pgbench, {tracers.capture_info(capture)['events'] / 1e6:.3g} M events"
    panel.write_text((ROOT / "analyze/report/panels/syscalls.d").read_text()
                     .replace("$step", "100000000"))
    tid = run(DTANALYZE, "-qn", BUSIEST, capture).rows[-1][0]
    with suppress(Missing):
        duckdb.export(capture, table)
    samples = interleave(lab.runs(15), {
        "`--summary`": lambda: timed(DTANALYZE, "--summary", capture),
        "`--why`": lambda: timed(DTANALYZE, "--why", tid, capture),
        "its slowest panel": lambda: timed(DTANALYZE, "-s", panel, capture),
        LATENCY.name: lambda: ask(capture, LATENCY.d),
        "group-by": lambda: ask(capture, GROUP_BY),
        f"DuckDB: {LATENCY.name}": lambda: duckdb.query(table, LATENCY.sql),
        "DuckDB: group-by": lambda: duckdb.query(table, GROUP_BY_SQL)})
    times = {name: 1e3 * runs.median(seconds) for name, runs in samples.items()}
    for ours, theirs in zip(samples[LATENCY.name].runs, samples[f"DuckDB: {LATENCY.name}"].runs):
        check_equal(LATENCY, ours, theirs)
    for ours, theirs in zip(samples["group-by"].runs, samples["DuckDB: group-by"].runs):
        assert sorted(ours.result.rows) == sorted(theirs.result.rows), "the counts differ"
    for view, rival in (("`--summary`", "its slowest panel"), ("`--summary`", LATENCY.name),
                        ("`--why`", LATENCY.name)):
        yield Row(f"time of {view}", label, "ms", times[view], rival, times[rival], at_most(1.5))
    for view in ("`--summary`", "`--why`"):
        yield Row(f"peak memory of {view}", label, "MB",
                  samples[view].median(lambda run: run.peak_bytes) / 1e6, "the limit", 128,
                  at_most(1))
    for question, bound in (("group-by", 5), (LATENCY.name, 10)):
        yield Row(question, label, "a second", 1e3 / times[question], "DuckDB, from its own table",
                  1e3 / times[f"DuckDB: {question}"], at_least(bound))
