"""The page of --explore in a browser, as a reader meets it."""

import base64
import json
from pathlib import Path
from typing import Any, NamedTuple

from harness.browser import Browser
from harness.build import RELEASE, make
from harness.process import wait_until

# A question is asked in the same task as the click or the change of address that causes it.
SETTLED = """viewerStarted.then(async () => {
    do await new Promise(requestAnimationFrame);
    while (document.querySelector('[aria-busy="true"]'));
    await new Promise(requestAnimationFrame); })"""

RUN_ALL = """viewerStarted.then(async ({engine}) => {
    const [files, commands] = %s;
    const runner = new Runner(engine, new Map(Object.entries(files).map(
        ([name, text]) => [name, new Blob([Uint8Array.from(atob(text), c => c.charCodeAt(0))])])));
    const outcomes = [];
    for (const words of commands) {
        const {status, output, messages} = await runner.run(["dtanalyze", ...words]);
        const reader = new FileReader();
        await new Promise(resolve => { reader.onload = resolve; reader.readAsDataURL(output); });
        outcomes.push([status, reader.result.split(",")[1] ?? "", messages]);
    }
    runner.close();
    return outcomes; })"""


class Outcome(NamedTuple):
    status: int | str
    stdout: bytes
    stderr: str


def bare_viewer() -> Path:
    return make(RELEASE / "viewer.html")


class Viewer:
    def __init__(self, tab: Browser) -> None:
        self.tab = tab

    def open(self, page: Path, fragment: str = "", width: int = 1400) -> None:
        self.tab.open(page, width, fragment=fragment)
        self.settle()

    def settle(self) -> None:
        """Waits until every question has its answer, and the answer is drawn."""
        self.tab.evaluate(SETTLED)

    def wait_for(self, selector: str) -> None:
        wait_until(lambda: self.each(selector), selector)
        self.settle()

    def click(self, selector: str) -> None:
        self.tab.click(f"document.querySelector({json.dumps(selector)})")
        self.settle()

    def each(self, selector: str, expression: str = "e.textContent") -> list[Any]:
        return list(self.tab.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"))

    def text(self, selector: str) -> str:
        return "".join(self.each(selector))

    def run_all(self, directory: Path, commands: list[list[str]]) -> list[Outcome]:
        """Command lines of dtanalyze in the page's engine, which sees the directory's files."""
        files = {str(path.relative_to(directory)): base64.b64encode(path.read_bytes()).decode()
                 for path in directory.rglob("*") if path.is_file()}
        return [Outcome(status, base64.b64decode(output), messages) for status, output, messages
                in self.tab.evaluate(RUN_ALL % json.dumps([files, commands]))]
