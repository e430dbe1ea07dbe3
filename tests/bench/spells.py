"""What a tracer costs a running workload, to about 1%.

A machine's speed wanders by far more than that from second to second. So the workload runs once,
and the tracers take turns on it in spells of a tenth of a second. Outside its own spells a tracer's
programs are detached, its perf events disabled and its process stopped, so all of its work falls
inside them.
"""

import ctypes
import fcntl
import math
import os
import signal
import statistics
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Callable, Iterator, Mapping

from bench.measure import Turns
from harness.build import RELEASE, make
from harness.process import Process, Word, wait_until

SPELL = 0.1
SETTLING_SECONDS = 2
WARM_UP_TURNS = 10
LEAST_TURNS = 30
FIRST_LINK = 900  # as in preload/detachable.c
UNTRACED = "untraced"
PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_DISABLE = 0x2400, 0x2401

Counter = Callable[[], tuple[float, int]]  # a time, and how much work had been done by then
Rates = dict[str, Turns]

libc = ctypes.CDLL(None, use_errno=True)
libbpf = ctypes.CDLL("libbpf.so.1", use_errno=True)


def checked(descriptor: int) -> int:
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def target_of(descriptor: Path) -> str:
    """A tracer opens and closes files as it runs."""
    try:
        return os.readlink(descriptor)
    except FileNotFoundError:
        return ""


class Switch:
    """A tracer that is on only within on(). It has started once it has written to `output`."""

    def __init__(self, stack: ExitStack, command: list[Word], output: Path,
                 has_tracepoints: bool = True) -> None:
        self.start(stack, command, output)
        opened = sorted(Path(f"/proc/{self.process.pid}/fd").iterdir())
        links = [fd for fd in opened if has_tracepoints and int(fd.name) >= FIRST_LINK]
        if links:
            self.process.signal(signal.SIGRTMIN)
            wait_until(lambda: all("bpf-prog" in os.readlink(fd) for fd in links),
                       "the links to close")
        self.process.signal(signal.SIGSTOP)
        self.programs = self.borrow(stack, links)
        self.events = self.borrow(stack, [fd for fd in opened if "perf_event" in target_of(fd)])
        assert self.programs or self.events, f"{self.process.command} has no probes"
        self.control(PERF_EVENT_IOC_DISABLE)

    def start(self, stack: ExitStack, command: list[Word], output: Path) -> None:
        output.unlink(missing_ok=True)
        preload = {"LD_PRELOAD": str(make(RELEASE / "bench/detachable.so"))}
        self.process = stack.enter_context(Process(command, env=preload))
        wait_until(lambda: self.process.popen.poll() is not None
                   or output.exists() and output.stat().st_size, self.process.command)
        self.process.so_far().expect(0)
        time.sleep(SETTLING_SECONDS)

    def borrow(self, stack: ExitStack, descriptors: list[Path]) -> list[int]:
        owner = os.pidfd_open(self.process.pid)
        copies = [checked(libc.pidfd_getfd(owner, int(fd.name), 0)) for fd in descriptors]
        for descriptor in (owner, *copies):
            stack.callback(os.close, descriptor)
        return copies

    def control(self, request: int) -> None:
        for event in self.events:
            fcntl.ioctl(event, request, 0)

    @contextmanager
    def on(self) -> Iterator[None]:
        with ExitStack() as links:
            for program in self.programs:
                links.callback(os.close, checked(libbpf.bpf_raw_tracepoint_open(None, program)))
            self.control(PERF_EVENT_IOC_ENABLE)
            self.process.signal(signal.SIGCONT)
            yield
            self.process.signal(signal.SIGSTOP)
            self.control(PERF_EVENT_IOC_DISABLE)

    def finish(self) -> None:
        self.process.signal(signal.SIGCONT)
        self.process.signal(signal.SIGINT)
        self.process.finish()


def rate(count: Counter) -> float:
    start, before = count()
    time.sleep(SPELL)
    end, after = count()
    return (after - before) / (end - start)


def alternate(count: Counter, tracers: Mapping[str, Switch], is_resolved: Callable[[Rates], bool],
              patience: float) -> Rates:
    """The work done per second in each spell. Every other turn takes them in reverse order."""
    names = [UNTRACED, *tracers]
    rates: Rates = {name: [] for name in names}
    deadline = time.monotonic() + patience
    turn = -WARM_UP_TURNS
    while turn < LEAST_TURNS or not (is_resolved(rates) or time.monotonic() > deadline):
        for name in names[::1 if turn % 2 else -1]:
            with ExitStack() as spell:
                if name in tracers:
                    spell.enter_context(tracers[name].on())
                figure = rate(count)
            if turn >= 0:
                rates[name].append(figure)
        turn += 1
    return rates


def ratio_doubt(ours: Turns, theirs: Turns) -> float:
    """Twice the standard error of the ratio of their means, for figures taken in pairs."""
    ratio = sum(ours) / sum(theirs)
    spread = statistics.stdev(one - ratio * other for one, other in zip(ours, theirs))
    return 2 * spread / math.sqrt(len(ours)) / abs(statistics.mean(theirs))
