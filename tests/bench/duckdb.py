"""DuckDB over the same events, in Parquet or in a table of its own."""

from pathlib import Path

from bench.measure import TIMEOUT, Timed, cores, peer, timed
from bench.tracers import DTANALYZE
from harness.process import command_line, run

# Each column is named by the D expression that fills it.
COLUMNS = {"timestamp": "BIGINT", "cpu": "INTEGER", "pid": "INTEGER", "tid": "INTEGER",
           "execname": "VARCHAR", "probefunc": "VARCHAR", "probename": "VARCHAR",
           **{f"arg{index}": "BIGINT" for index in range(6)}, "errno": "INTEGER"}


def _command(sql: str) -> list[str]:
    return [peer("duckdb"), "-batch", "-noheader", "-list", "-separator", " ", "-c",
            f"SET autoinstall_known_extensions = false; SET threads = {cores()}; {sql}"]


def export(capture: Path, store: Path) -> None:
    """The suffix of `store` says which: .parquet, or .duckdb for a table of DuckDB's own."""
    formats = "\\t".join("%s" if kind == "VARCHAR" else "%d" for kind in COLUMNS.values())
    program = f'syscall::: {{ printf("{formats}\\n", {", ".join(COLUMNS)}); }}'
    rows = (f"FROM read_csv('/dev/stdin', delim = '\t', quote = '', header = false, "
            f"auto_detect = false, columns = {COLUMNS})")
    load = _command(f"COPY ({rows}) TO '{store}' (FORMAT parquet, COMPRESSION zstd)"
                    if store.suffix == ".parquet"
                    else f"ATTACH '{store}' AS kept; CREATE TABLE kept.events AS {rows}")
    run("bash", "-o", "pipefail", "-c",
        f"{command_line([DTANALYZE, '-qn', program, capture])} | {command_line(load)}",
        timeout=TIMEOUT, cwd=store.parent)


def query(store: Path, sql: str) -> Timed:
    """`sql` reads the table `events`."""
    opening = (f"CREATE VIEW events AS FROM '{store}'" if store.suffix == ".parquet"
               else f"ATTACH '{store}' AS kept (READ_ONLY); USE kept")
    return timed(*_command(f"{opening}; {sql}"), cwd=store.parent)
