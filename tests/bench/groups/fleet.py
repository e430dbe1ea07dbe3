"""One question over 200 hosts."""

import math
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.lab import Lab
from bench.measure import TIMEOUT, cores, helper, timed
from bench.report import Row, at_most, number
from harness.build import RELEASE, ROOT
from harness.process import run

ORDER = 7
HOSTS = 200
LEAST_SECONDS = 30
BATCHES_A_CORE = 4  # as dtfleet deals them
DTANALYZE = RELEASE / "dtanalyze"
# An array keeps the work on the ordered path, so that 30 s of it fits on a small disk.
PROGRAM = """syscall::read:entry { since[hostname, tid] = timestamp; }
    syscall::read:return { this->spent = timestamp - since[hostname, tid];
        @time[execname] = quantize(this->spent); @tail[execname] = percentile(this->spent, 99);
        @where[ustack()] = sum(this->spent); }"""


def generate(directory: Path, calls: int) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    run(helper("hosts"), directory, HOSTS, calls, timeout=TIMEOUT)


def directly(directory: Path) -> tuple[float, int, str]:
    """The seconds, the bytes of the partials, and the answer."""
    count = BATCHES_A_CORE * cores()

    def make_partial(batch: int) -> Path:
        files = [path for host in range(batch, HOSTS, count)
                 for path in directory.glob(f"h{host:03}-*.dtr")]
        run(DTANALYZE, "-n", PROGRAM, "--threads", "1", "--partial", directory / f"{batch}.dtp",
            *files, timeout=TIMEOUT)
        return directory / f"{batch}.dtp"

    started = time.monotonic()
    with ThreadPoolExecutor(cores()) as pool:
        partials = list(pool.map(make_partial, range(min(count, HOSTS))))
    answer = run(DTANALYZE, "-qn", PROGRAM, "--merge", *partials).stdout
    return time.monotonic() - started, sum(path.stat().st_size for path in partials), answer


def rows(lab: Lab) -> list[Row]:
    directory = lab.work / "hosts"
    calls = first_calls = max(int(100_000 * lab.scale), 1000)
    generate(directory, calls)
    seconds, first_size, answer = directly(directory)
    size = first_size
    while calls == first_calls or seconds < LEAST_SECONDS * lab.scale:
        calls = math.ceil(calls * max(1.2 * LEAST_SECONDS * lab.scale / seconds, 1.2))
        generate(directory, calls)
        seconds, size, answer = directly(directory)
    ours = timed(sys.executable, ROOT / "tools/dtfleet/dtfleet.py", "--dtanalyze", DTANALYZE,
                 "-qn", PROGRAM, directory)
    shutil.rmtree(directory)
    label = f"{HOSTS} hosts, {number(2 * HOSTS * calls / 1e6)} M events"
    return [Row("dtfleet, from start to answer", label, "s", ours.seconds,
                "the same partials, run directly", seconds, at_most(1.25),
                fault="" if ours.result.stdout == answer else "the answers differ"),
            Row("partials moved", label, "kB", size / 1e3,
                f"over {calls / first_calls:.3g} times fewer events", first_size / 1e3,
                at_most(1.25))]
