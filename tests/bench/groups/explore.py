"""A capture in a browser."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Callable, Iterator

from bench import tracers
from bench.lab import Lab
from bench.measure import interleave, timed
from bench.questions import GROUP_BY, LATENCY, RESULTS, ask
from bench.report import Row, at_most
from bench.workloads import Workload
from harness import browser
from harness.process import run
from harness.viewer import SETTLED, Viewer, bare_viewer

ORDER = 7
EVENTS = 10_000_000
QUESTIONS = {"group-by": GROUP_BY, RESULTS.name: RESULTS.d, LATENCY.name: LATENCY.d}

FIRST_PICTURE = """viewerStarted.then(async () => {
    while (!document.querySelector("#labels div")) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame); })"""
ANSWER = """new Promise(resolve => {
    const answer = document.getElementById("answer");
    new MutationObserver(() => resolve(answer.querySelector(".text").textContent))
        .observe(answer, {childList: true});
    document.getElementById("program").value = %s;
    document.getElementById("run").click(); })"""
LONGEST_PAUSE = """(async () => {
    let longest = 0, last = performance.now();
    const timer = setInterval(() => {
        longest = Math.max(longest, -last + (last = performance.now())); });
    choose(%s);
    await %s;
    clearInterval(timer);
    return longest; })()"""
LARGE_RESULTS = [
    ("text", 'syscall:::entry { printf("%d", timestamp); }'),
    ("table", 'syscall:::entry { printf("%d", timestamp); }'),
    ("table", "syscall:::entry { @[timestamp % 50] = lquantize(timestamp / 50 % 500, 0, 500); }"),
    ("flame", "syscall:::entry { @[timestamp % 151, timestamp % 149] = count(); }")]


def record(lab: Lab) -> tuple[Path, str]:
    """A real program under the broad recording, repeated until it has made enough events."""
    capture = lab.work / "explore.dtr"
    tracer = tracers.dtrec(capture, "-s", "blackbox.d")
    grep = ["grep", "-rc", "main"]
    for _ in range(2):  # the first reads the disk, and so makes more events than later ones
        tracers.trace(tracer, Workload("grep", [*grep, "/usr/include"]))
    passes = max(1, round(EVENTS * lab.scale / tracers.capture_events(capture)))
    tracers.trace(tracer, Workload("grep", [*grep, *["/usr/include"] * passes]))
    return capture, f"grep under `blackbox.d`, {tracers.capture_events(capture) / 1e6:.3g} M events"


def elapsed(work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    return time.monotonic() - started


def picture_row(lab: Lab, tab: browser.Browser, capture: Path, label: str) -> Row:
    def open_page() -> None:
        tab.open(capture.with_suffix(".html"))
        tab.evaluate(FIRST_PICTURE)

    def ours() -> float:
        seconds = elapsed(open_page)
        tab.open(bare_viewer())  # which stops the panels
        return seconds

    report = ["--threads", "1", "--report", str(lab.work / "report.html"), str(capture)]
    samples = interleave(lab.runs(3), {
        "ours": ours, "native": lambda: timed(tracers.DTANALYZE, *report).seconds}, patience=60)
    return Row("from opening the page to its timeline", label, "s", samples["ours"].median(float),
               "1.5 × `--report` on one thread, plus 1 s",
               1.5 * samples["native"].median(float) + 1, at_most(1))


def query_row(lab: Lab, tab: browser.Browser, capture: Path, label: str, name: str) -> Row:
    program = QUESTIONS[name]
    in_page = partial(tab.evaluate, ANSWER % json.dumps(program))
    natively = partial(ask, capture, program, "--threads", "1")
    assert in_page().split() == natively().result.stdout.split(), f"{name}: the answers differ"
    samples = interleave(lab.runs(5), {"ours": lambda: elapsed(in_page),
                                       "native": lambda: natively().seconds})
    return Row(name, label, "s", samples["ours"].median(float), "native, one thread",
               samples["native"].median(float), at_most(5))


def pause_row(lab: Lab, tab: browser.Browser, label: str) -> Row:
    def longest() -> float:
        return float(max(tab.evaluate(LONGEST_PAUSE % (json.dumps({"q": q, "as": view}), SETTLED))
                         for view, q in LARGE_RESULTS))

    samples = interleave(lab.runs(3), {"ours": longest}, patience=60)
    return Row("longest pause of the page while it shows its largest results", label, "ms",
               samples["ours"].median(float), "a quarter of a second", 250, at_most(1))


def rows(lab: Lab) -> Iterator[Row]:
    bare_viewer()
    capture, label = record(lab)
    page = capture.with_suffix(".html")
    run(tracers.DTANALYZE, "--explore", page, capture)
    yield Row("size of the page", label, "MB", page.stat().st_size / 1e6,
              "1.4 × the capture, plus 2 MB", 1.4 * capture.stat().st_size / 1e6 + 2, at_most(1))
    with browser.start() as tab:
        yield picture_row(lab, tab, capture, label)
        Viewer(tab).open(page, "#tab=console")
        for name in QUESTIONS:
            yield query_row(lab, tab, capture, label, name)
        yield pause_row(lab, tab, label)
