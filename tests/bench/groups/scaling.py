"""How a question's cost follows what it asks for."""

import subprocess
from functools import partial
from typing import Callable, Iterator

from bench.lab import Lab
from bench.measure import TIMEOUT, Timed, Turns, helper, interleave, median
from bench.questions import GROUP_BY, LATENCY, PRINT_ALL, RESULTS, ask
from bench.report import Row, at_least, at_most, paired_row
from harness.process import run

ORDER = 6
MEMORY_LIMIT_MB = 64
MANY_THREADS = ("--threads", "16")
NO_EVENTS = "BEGIN { exit(0); }"
RARE_PROBE = "syscall::getppid:entry { @[execname] = count(); }"


def milliseconds(turns: int, *contenders: Callable[[], Timed]) -> list[Turns]:
    samples = interleave(turns, {str(turn): each for turn, each in enumerate(contenders)})
    return [[run.seconds * 1e3 for run in each.runs] for each in samples.values()]


def selection(lab: Lab) -> Iterator[Row]:
    long = lab.long_loop()
    window = ("--from", f"{long.seconds * 0.5:.6f}s", "--to", f"{long.seconds * 0.51:.6f}s")
    full, narrow, rare, nothing = milliseconds(
        lab.runs(25), partial(ask, long.capture, RESULTS.d),
        partial(ask, long.capture, RESULTS.d, *window), partial(ask, long.capture, RARE_PROBE),
        partial(ask, long.capture, NO_EVENTS))
    for measure, ours in ("1% of the time span", narrow), ("one rare probe", rare):
        yield paired_row(measure, long.label, "ms", ours, "the full scan", full, at_most(0.05))
    yield Row("starting, and reading no event", long.label, "ms", median(nothing), "the full scan",
              median(full))


def threads_and_events(lab: Lab) -> Iterator[Row]:
    long, tenth = lab.long_loop(), lab.long_loop(0.1)
    for question in RESULTS, LATENCY:
        one, two, shorter = milliseconds(
            lab.runs(11), partial(ask, long.capture, question.d, "--threads", "1"),
            partial(ask, long.capture, question.d, "--threads", "2"),
            partial(ask, tenth.capture, question.d, "--threads", "2"))
        slow, fast = ([long.events / time / 1e3 for time in turns] for turns in (one, two))
        yield paired_row(f"two threads: {question.name}", long.label, "M events/s", fast,
                         "one thread", slow, at_least(1.7))
        yield Row(f"ten times the events: {question.name}", long.label, "ms", median(two),
                  "a tenth of them", median(shorter), at_most(11))


def keys(lab: Lab) -> Row:
    tenth = lab.long_loop(0.1)
    count = tenth.events // 10 | 1
    many, few = milliseconds(lab.runs(3), *(
        partial(ask, tenth.capture, f"syscall::: {{ @[timestamp % {modulus}] = count(); }}",
                stdout=subprocess.DEVNULL) for modulus in (count, count // 10 | 1)))
    return Row(f"ten times the keys: {count / 1e6:.2g} M", tenth.label, "ms", median(many),
               "a tenth of them", median(few), at_most(11))


def peak(name: str, label: str, usage: Timed) -> Row:
    return Row(f"peak memory: {name}", label, "MB", usage.peak_bytes / 1e6, "the limit",
               MEMORY_LIMIT_MB, at_most(1))


def memory(lab: Lab) -> Iterator[Row]:
    wide, events = lab.work / "wide.dtr", int(20e6 * lab.scale)
    with open(wide, "wb") as output:
        run(helper("many_cpus"), events, stdout=output, timeout=TIMEOUT)
    captures = {lab.long_loop().label: lab.long_loop().capture,
                f"128 CPUs, 32 idle, {events / 1e6:.3g} M events": wide}
    for label, capture in captures.items():
        for name, program in ("group-by", GROUP_BY), (LATENCY.name, LATENCY.d):
            yield peak(name, label, ask(capture, program))
        yield peak(f"{LATENCY.name}, 16 threads", label, ask(capture, LATENCY.d, *MANY_THREADS))
    tenth = lab.long_loop(0.1)
    yield peak("a line for each event, 16 threads", tenth.label,
               ask(tenth.capture, PRINT_ALL, *MANY_THREADS, stdout=subprocess.DEVNULL))


def rows(lab: Lab) -> Iterator[Row]:
    yield from selection(lab)
    yield from threads_and_events(lab)
    yield keys(lab)
    yield from memory(lab)
