"""Where the project and its built files are."""

import fcntl
import os
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parents[2]
RELEASE = ROOT / "build"
UNDER_TEST = ROOT / os.environ.get("DT_BUILD", "build")
VARIANTS = ("sanitize", "threads", "fuzz", "arm64")
PROGRAMS = ("dtrec", "dtanalyze", "dttool")


@contextmanager
def exclusively(directory: Path) -> Iterator[None]:
    """Keeps parallel test processes from filling one directory at the same time."""
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / ".lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@cache
def make(target: Path) -> Path:
    """Brings a file under build/ up to date."""
    relative = target.relative_to(ROOT)
    variant = relative.parts[1] if relative.parts[1] in VARIANTS else "release"
    environment = {key: value for key, value in os.environ.items() if key != "MAKEFLAGS"}
    with exclusively(RELEASE):
        subprocess.run(["make", "-s", f"VARIANT={variant}", relative],
                       cwd=ROOT, env=environment, check=True)
    return target


def workload(name: str) -> Path:
    """The program built from tests/workloads/NAME.c or NAME.cc."""
    return make(RELEASE / "workloads" / name)
