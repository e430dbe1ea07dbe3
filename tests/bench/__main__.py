"""Runs the benchmarks and prints their tables in Markdown."""

import argparse
import importlib
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType

from bench import groups, report
from bench.lab import Lab
from bench.workloads import WORKLOADS
from harness.build import RELEASE, ROOT
from harness.privilege import why_no_bpf

USUAL_WORKLOADS = ["pgbench"]


def load_groups() -> dict[str, ModuleType]:
    modules = {found.name: importlib.import_module(f"{groups.__name__}.{found.name}")
               for found in pkgutil.iter_modules(groups.__path__)}
    return dict(sorted(modules.items(), key=lambda item: getattr(item[1], "ORDER", sys.maxsize)))


def parse_arguments(names: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rows", dest="groups", nargs="+", choices=names, default=names)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=USUAL_WORKLOADS)
    parser.add_argument("--scale", type=float, default=1, help="the share of the full work to do")
    parser.add_argument("--runs", type=int, help="runs to take each median over")
    parser.add_argument("--update", action="store_true", help="rewrite the manual's tables")
    options = parser.parse_args()
    if options.update and (options.scale != 1 or options.workloads != USUAL_WORKLOADS):
        parser.error("the manual takes only figures of the usual workloads at full scale")
    return options


def run_group(name: str, module: ModuleType, lab: Lab) -> report.Table:
    table = report.Table(name, (module.__doc__ or name).splitlines()[0].rstrip("."))
    started = time.monotonic()
    try:
        for row in module.rows(lab):
            table.rows.append(row)
    except (AssertionError, OSError) as failure:
        table.failure = str(failure)
    print(f"bench: {name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    return table


def main() -> int:
    modules = load_groups()
    options = parse_arguments(list(modules))
    if reason := why_no_bpf():
        sys.exit(f"bench: cannot record: {reason}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workloads are ended too
    os.environ["PATH"] += f":{RELEASE}/duckdb/bin"
    os.environ["LC_ALL"] = "C"
    work = Path(tempfile.mkdtemp(prefix="dt-bench-"))
    tables = []
    try:
        lab = Lab(work, options.scale, options.runs, options.workloads)
        for name in options.groups:
            tables.append(run_group(name, modules[name], lab))
            print(tables[-1].markdown(), flush=True)
    finally:
        shutil.rmtree(work)
    print(report.machine(options.scale))
    print(report.tally(tables))
    if options.update:
        report.update(ROOT / "docs/performance.md", tables)
    return 1 if any(table.failure for table in tables) else 0


if __name__ == "__main__":
    sys.exit(main())
