"""What recording costs a busy server."""

from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import Iterable, Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import MISSING, Missing, helper
from bench.report import Row, Target, at_least, at_most
from bench.servers import ENDLESS, SERVERS, Load, writes_of
from bench.spells import UNTRACED, Rates, Switch, alternate, ratio_doubt
from harness.build import ROOT
from harness.process import Process, Word, run

ORDER = 0
SAMPLES = ROOT / "samples"
RESOLUTION = 0.015
PATIENCE = 720
LOOP_PATIENCE = 60
SIZE_SECONDS = 5
WINDOW_BYTES = 256 << 20  # of the flight recorder, unless it is told otherwise
TARGETS: dict[str, dict[str, Target | None]] = {
    "pgbench": {"always-on.d": at_least(0.97), "blackbox.d": at_least(0.9)},
    "Redis": {"always-on.d": at_least(0.95), "blackbox.d": None},
    "nginx": {"always-on.d": at_least(0.95), "blackbox.d": None}}


def dtrec(pids: list[int], capture: Path, *program: Word) -> list[Word]:
    return [tracers.DTREC, "--tree", *(f"-p{pid}" for pid in pids), *program, "--force",
            "-o", capture]


def switch(stack: ExitStack, pids: list[int], capture: Path, *program: Word) -> Switch:
    return Switch(stack, dtrec(pids, capture, *program), capture)


def empty_switch(stack: ExitStack, sign: Path, tracepoints: Iterable[str]) -> Switch:
    command: list[Word] = ["sh", "-c", 'echo >"$0"; exec sleep 1h', sign]
    return Switch(stack, tracers.empty_bpf(command, tracepoints), sign)


def overflow(capture: Path) -> str:
    """Such a capture has gaps by design, so only a full ring counts against it."""
    losses = tracers.capture_info(capture)["losses"]
    return "events were lost" if any(loss["cause"] == "ring_full" for loss in losses) else ""


def throughput(lab: Lab, server: str, load: Load) -> Iterator[Row]:
    def is_resolved(rates: Rates) -> bool:
        return all(ratio_doubt(each, rates[UNTRACED]) < RESOLUTION for each in rates.values())

    def row(measure: str, name: str, target: Target | None = None, flaw: str = "") -> Row:
        untraced = mean(rates[UNTRACED])
        return Row(measure, server, load.unit, mean(rates[name]), UNTRACED, untraced, target,
                   ratio_doubt(rates[name], rates[UNTRACED]) * untraced, flaw, RESOLUTION)

    with ExitStack() as stack:
        switches = {name: switch(stack, load.pids, lab.work / f"{name}.dtr", "-s", SAMPLES / name)
                    for name in TARGETS[server]}
        floors = {f"empty {name}": empty_switch(stack, lab.work / f"attached for {name}",
                                                tracers.tracepoints_of(SAMPLES / name))
                  for name in TARGETS[server] if server == "pgbench"}
        rates = alternate(load.count, switches | floors, is_resolved, PATIENCE * lab.scale)
        for each in switches.values():
            each.finish()
    for name, target in TARGETS[server].items():
        yield row(f"throughput under `{name}`", name, target, overflow(lab.work / f"{name}.dtr"))
        if f"empty {name}" in floors:
            yield row("under empty programs on its tracepoints", f"empty {name}")


def growth(lab: Lab, server: str, load: Load, name: str) -> Row:
    """Two lengths of recording, so that what a capture holds only once cancels out."""
    def size(seconds: int) -> int:
        capture = lab.work / "growth.dtr"
        run(*dtrec(load.pids, capture, "-s", SAMPLES / name, "-d", f"{seconds}s"))
        return capture.stat().st_size

    per_second = (size(1 + SIZE_SECONDS) - size(1)) / SIZE_SECONDS
    return Row(f"an hour of `{name}`", server, "MB", per_second * 3600 / 1e6,
               f"the window, full in {WINDOW_BYTES / per_second / 60:,.0f} min", WINDOW_BYTES / 1e6)


def per_event(lab: Lab) -> Iterator[Row]:
    """The loop makes four events for each write."""
    def added(rates: Rates, name: str) -> list[float]:
        return [1e9 / 4 * (1 / traced - 1 / untraced)
                for traced, untraced in zip(rates[name], rates[UNTRACED])]

    def doubt(rates: Rates, name: str) -> float:
        return ratio_doubt(added(rates, name), added(rates, "empty"))

    programs = {"event": ("syscall:::", 1.5),
                "rejected event": ('syscall::: /execname == "nothing"/ { @ = count(); }', 1.2)}
    with ExitStack() as stack:
        loop = stack.enter_context(Process([helper("loop"), ENDLESS * 100]))
        switches = {name: switch(stack, [loop.pid], lab.work / f"{name}.dtr", "-n", program)
                    for name, (program, _) in programs.items()}
        empty = empty_switch(stack, lab.work / "attached", tracers.SYSCALL_TRACEPOINTS)
        rates = alternate(writes_of(loop.pid), {**switches, "empty": empty},
                          lambda rates: doubt(rates, "event") < 0.05, LOOP_PATIENCE * lab.scale)
        for each in switches.values():
            each.finish()
    floor = mean(added(rates, "empty"))
    for name, (_, bound) in programs.items():
        yield Row(f"time added per {name}", "loop", "ns", mean(added(rates, name)),
                  "empty BPF program", floor, at_most(bound), doubt(rates, name) * floor,
                  overflow(lab.work / f"{name}.dtr"))


def rows(lab: Lab) -> Iterator[Row]:
    for server, start in SERVERS.items():
        try:
            with start(lab) as load:
                yield from throughput(lab, server, load)
                yield from (growth(lab, server, load, name) for name in TARGETS[server])
        except Missing as missing:
            yield Row("throughput", server, "", MISSING, str(missing), MISSING)
    yield from per_event(lab)
