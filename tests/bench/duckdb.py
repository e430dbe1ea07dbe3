"""DuckDB over the same events, in Parquet."""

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


def export(capture: Path, parquet: Path) -> None:
    formats = "\\t".join("%s" if kind == "VARCHAR" else "%d" for kind in COLUMNS.values())
    program = f'syscall::: {{ printf("{formats}\\n", {", ".join(COLUMNS)}); }}'
    load = _command(f"COPY (FROM read_csv('/dev/stdin', delim = '\t', quote = '', header = false, "
                    f"auto_detect = false, columns = {COLUMNS})) "
                    f"TO '{parquet}' (FORMAT parquet, COMPRESSION zstd)")
    run("bash", "-o", "pipefail", "-c",
        f"{command_line([DTANALYZE, '-qn', program, capture])} | {command_line(load)}",
        timeout=TIMEOUT, cwd=parquet.parent)


def query(parquet: Path, sql: str) -> Timed:
    """`sql` reads the table `events`."""
    return timed(*_command(f"CREATE VIEW events AS FROM '{parquet}'; {sql}"), cwd=parquet.parent)
