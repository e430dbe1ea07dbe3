"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import fcntl
import json
import os
import select
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

from harness.process import TIMEOUT, Process

FLAGS = ("--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--remote-debugging-pipe")


def chromium() -> str | None:
    return shutil.which(os.environ.get("CHROMIUM", "chromium"))


class Browser:
    """One tab. `complaints` and `requests` are those since the last open()."""

    def __init__(self, commands: int, replies: int) -> None:
        self._commands, self._replies = commands, replies
        self._unread = b""
        self._serial = 0
        self._events: list[dict[str, Any]] = []
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            assert select.select([self._replies], [], [], TIMEOUT)[0], "Chromium does not answer"
            more = os.read(self._replies, 1 << 20)
            assert more, "Chromium has gone"
            self._unread += more
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        self._serial += 1
        message = {"id": self._serial, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._serial:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _seen(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self._events if event["method"] in methods]

    def open(self, page: Path, width: int = 1280, height: int = 900, fragment: str = "") -> None:
        self._load("about:blank")  # or a change of the fragment alone would load nothing
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self._load(page.as_uri() + fragment)

    def _load(self, url: str) -> None:
        self._events.clear()
        self.call("Page.navigate", url=url)
        while not self._seen("Page.loadEventFired"):
            self._receive()

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def click(self, element: str) -> None:
        """With the mouse, in the middle of the element that the expression gives."""
        x, y = self.evaluate(f"""(e => {{
            e.scrollIntoView({{block: "center"}});
            const box = e.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2]; }})({element})""")
        self.drag((x, y), (x, y))

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        for kind, (x, y) in (("mouseMoved", start), ("mousePressed", start), ("mouseMoved", end),
                             ("mouseReleased", end)):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key: str, control: bool = False) -> None:
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=2 * control)

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    @property
    def complaints(self) -> list[Any]:
        return self._seen("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded",
                          "Page.javascriptDialogOpening")

    @property
    def requests(self) -> list[str]:
        urls = [sent["request"]["url"] for sent in self._seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]


def _pipe() -> list[int]:
    """Its ends are numbered so that moving one to 3 or 4 cannot close another."""
    ends = os.pipe()
    moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in ends]
    for end in ends:
        os.close(end)
    return moved


@contextmanager
def start() -> Iterator[Browser]:
    their_input, commands = _pipe()
    replies, their_output = _pipe()
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    with (tempfile.TemporaryDirectory(prefix="dt-browser-", ignore_cleanup_errors=True) as profile,
          Process(["bash", "-c", f'exec "$@" 3<&{their_input} 4>&{their_output}', "-",
                   str(chromium()), *FLAGS, *sandbox, f"--user-data-dir={profile}"],
                  pass_fds=(their_input, their_output))):
        os.close(their_input)
        os.close(their_output)
        try:
            yield Browser(commands, replies)
        finally:
            os.close(commands)
            os.close(replies)
