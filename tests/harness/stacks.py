"""Reads the stacks that an aggregation prints, and builds the workloads in other ways."""

import re
from collections import Counter
from pathlib import Path

from harness.build import ROOT
from harness.process import Word, run

Stack = tuple[str, ...]
AT_GETPPID = "syscall::getppid:entry { @[ustack(100)] = count(); }"
INCOMPLETE = "[incomplete]"
WORKLOADS = ROOT / "tests/workloads"


def parse(text: str) -> Counter[Stack]:
    """The count of each stack of `@[ustack()] = count()`, as its lines, innermost first."""
    stacks: Counter[Stack] = Counter()
    frames: list[str] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.isdigit():
            stacks[tuple(frames)] += int(line)
            frames = []
        else:
            frames.append(line)
    return stacks


def only(text: str) -> Stack:
    stacks = parse(text)
    assert len(stacks) == 1, text
    return next(iter(stacks))


def without_offset(frame: str) -> str:
    return re.sub(r"\+0x[0-9a-f]+.*", "", frame)


def functions(stack: Stack, module: str) -> list[str]:
    """The functions of one module's frames."""
    return [without_offset(frame).removeprefix(f"{module}`")
            for frame in stack if frame.startswith(f"{module}`")]


def share(stacks: Counter[Stack], part: str) -> float:
    """The fraction of samples with a frame that contains `part`."""
    return sum(count for stack, count in stacks.items()
               if any(part in frame for frame in stack)) / stacks.total()


def compile_workload(name: str, output: Path, *flags: Word, compiler: str = "gcc") -> Path:
    run(compiler, "-O2", "-g", "-pthread", "-fomit-frame-pointer", "-fno-optimize-sibling-calls",
        "-Wl,--build-id", *flags, "-o", output, WORKLOADS / f"{name}.c")
    return output


def split_debug(program: Path, debug: Path) -> Path:
    """Strips the program, leaving what it lost in `debug`."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    run("strip", program)
    return debug


def build_id(program: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)
    assert found
    return found[1]
