"""Reads mixed stacks, and names the interpreters whose frames are tested."""

import os
import re
from pathlib import Path

from harness.stacks import Stack

Call = tuple[str, str, int]  # function, path, line
AT_GETPPID = "syscall::getppid:entry { jstack(400); }"
PYTHONS = os.environ.get("DT_PYTHONS", "/usr/bin/python3").split()
JAVAS = (os.environ.get("DT_JAVAS") or "/usr/lib/jvm/java-17-openjdk-amd64/bin/java").split()
RUBIES = os.environ.get("DT_RUBIES", "/usr/bin/ruby").split()


def slow_start(folder: Path) -> dict[str, str]:
    """An environment in which Python and Ruby pause before they run a program.

    The recorder never holds a process up, so frames are missing until it has recognised a new
    interpreter. On a busy machine that can take longer than a test's whole program.
    """
    (folder / "sitecustomize.py").write_text("import time; time.sleep(0.3)")
    (folder / "pause.rb").write_text("sleep 0.3")
    return {"PYTHONPATH": str(folder), "RUBYOPT": f"-r{folder}/pause.rb"}


def printed(text: str) -> list[Stack]:
    """The stacks that a jstack() action printed, in their order."""
    return [tuple(line.strip() for line in block.splitlines())
            for block in text.strip().split("\n\n")]


def call_of(frame: str) -> Call | None:
    found = re.fullmatch(r"[^`]*`(.*?) at (.*?)(?::(\d+))?", frame)
    return (found[1], found[2], int(found[3] or 0)) if found else None


def calls(stack: Stack) -> list[Call]:
    return [call for call in map(call_of, stack) if call]


def names(stack: Stack) -> list[str]:
    return [name for name, _, _ in calls(stack)]


def native(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if not call_of(frame))


def outline(stack: Stack, *landmarks: str) -> list[str]:
    """The interpreted functions, and among them the native ones that are landmarks."""
    words = [call[0] if (call := call_of(frame)) else re.split("[`+.]", frame.split("`")[-1])[0]
             for frame in stack]
    return [word for word, frame in zip(words, stack) if call_of(frame) or word in landmarks]
