"""What is traced. Each workload does a fixed amount of work, however long that takes."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from bench.measure import cores, helper
from harness.build import ROOT
from harness.privilege import NOBODY
from harness.process import Word, run

LOOP_EVENTS = 4_000_000
PGBENCH_CLIENTS = 4


@dataclass
class Workload:
    name: str
    command: list[Word]
    own_seconds: Callable[[str], float] | None = None  # from its output, if it has a warm-up


NOTHING = Workload("`true`", ["true"])


def loop_of(events: int) -> Workload:
    return Workload("loop", [helper("loop"), max(events // 4, 100)])


def loop(work: Path, scale: float) -> Workload:
    return loop_of(int(LOOP_EVENTS * scale))


def grep(work: Path, scale: float) -> Workload:
    folders = ["/usr/include"] * max(1, round(5 * scale))
    return Workload("grep", ["grep", "-r", "main", *folders])


def build(work: Path, scale: float) -> Workload:
    out = work / "objects"
    libraries = [out / f"lib/lib{name}.a" for name in ("base", "format")[:2 if scale >= 1 else 1]]
    return Workload("C build", ["env", "-u", "MAKEFLAGS", "make", "-sB", "-C", ROOT,
                                f"-j{cores()}", "CC=/usr/bin/gcc", f"OUT={out}", *libraries])


def _pgbench_seconds(output: str) -> float:
    found = re.search(r"actually processed: (\d+).*\ntps = ([\d.]+)", output, re.DOTALL)
    assert found, f"pgbench printed no rate:\n{output}"
    return int(found[1]) / float(found[2])


def pgbench_transactions(scale: float) -> int:
    return PGBENCH_CLIENTS * max(50, int(4000 * scale))


def pgbench(work: Path, scale: float) -> Workload | None:
    servers = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    if not servers:
        return None
    home = work / "postgres"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    work.chmod(0o711)
    script = shutil.copy(Path(__file__).with_name("pgbench.sh"), home)
    command: list[Word] = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                           "sh", script, servers[-1].parent]
    run(*command, "prepare")
    return Workload("pgbench", [*command, PGBENCH_CLIENTS,
                                pgbench_transactions(scale) // PGBENCH_CLIENTS], _pgbench_seconds)


WORKLOADS: dict[str, Callable[[Path, float], Workload | None]] = {
    "loop": loop, "grep": grep, "build": build, "pgbench": pgbench}
