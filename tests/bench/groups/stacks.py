"""Profiles with user stacks."""

import subprocess
from typing import Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import MISSING, Timed, interleave, peer, seconds, timed
from bench.report import Row, at_most
from bench.workloads import Workload
from harness import stacks
from harness.process import Word

ORDER = 6
PEER = "`perf record --call-graph dwarf`"
PROFILE = "profile-{} /arg1/ {{ @[ustack(100)] = count(); }}"
PYTHON_WORK = """
import ast, glob, json, os, sys, zlib
sources = sorted(glob.glob(os.path.dirname(os.__file__) + "/*.py"))
for path in (sources * 99)[:int(sys.argv[1])]:
    tree = ast.parse(open(path, "rb").read())
    compile(tree, path, "exec")
    zlib.compress(json.dumps(ast.dump(tree).split()).encode())
"""


def workload_rows(lab: Lab, workload: Workload, hertz: int) -> Iterator[Row]:
    capture, data = lab.work / "stacks.dtr", lab.work / "stacks.data"
    ours = tracers.dtrec(capture, "-n", PROFILE.format(hertz))
    theirs = tracers.perf_record(data, "-F", hertz, "--call-graph", "dwarf", events="cpu-clock:u")
    recorded = interleave(1, {"ours": lambda: tracers.trace(ours, workload),
                              "perf": lambda: tracers.trace(theirs, workload)})
    printed = stacks.parse(timed(tracers.DTANALYZE, "-q", capture).result.stdout)
    broken = stacks.share(printed, stacks.INCOMPLETE)
    label = f"{workload.name}, {printed.total():,} samples at {hertz} Hz, {1 - broken:.1%} whole"
    yield Row("size of the capture", label, "kB", capture.stat().st_size / 1e3, PEER,
              data.stat().st_size / 1e3 if recorded["perf"].runs else MISSING, at_most(0.01),
              fault="too many broken stacks" if broken > 0.01 else "")

    def script(*options: Word) -> Timed:
        return timed(peer("perf"), "script", *options, "-i", data, stdout=subprocess.DEVNULL)

    samples = interleave(lab.runs(15), {
        "ours": lambda: timed(tracers.DTANALYZE, "-q", capture, stdout=subprocess.DEVNULL),
        "`perf script`": lambda: script(),
        "`perf script --no-inline`": lambda: script("--no-inline")})
    own = samples.pop("ours").median(seconds)
    for name, runs in samples.items():
        yield Row("time to print named stacks", label, "ms", own * 1e3, name,
                  runs.median(seconds) * 1e3, at_most(0.05))


def recorder_share(lab: Lab, workload: Workload) -> Row:
    """The workload keeps one core busy. A recording of nothing gives the fixed cost."""
    ours = tracers.dtrec(lab.work / "stacks.dtr", "-n", PROFILE.format(99))
    nothing = Workload("`true`", ["true"])
    fixed = interleave(3, {"": lambda: tracers.trace(ours, nothing)})[""].median(
        lambda trace: trace.tracer_cpu_seconds)
    trace = tracers.trace(ours, workload)
    return Row(f"recorder CPU at 99 Hz, beyond {fixed * 1e3:.0f} ms to start and stop",
               workload.name, "s", trace.tracer_cpu_seconds - fixed, "the busy core",
               trace.cpu_seconds, at_most(0.01))


def python(lab: Lab, files: int) -> Workload:
    return Workload("python3", ["/usr/bin/python3", "-Ic", PYTHON_WORK,
                                max(10, int(files * lab.scale))])


def rows(lab: Lab) -> Iterator[Row]:
    for workload in filter(None, (python(lab, 300), lab.workload("pgbench"))):
        yield from workload_rows(lab, workload, 999)
    yield recorder_share(lab, python(lab, 1200))
