"""Runs programs with a time limit, and checks how they ended."""

import os
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Callable, Mapping, Sequence

from harness import sanitizers

Word = str | int | Path
TIMEOUT = 60.0
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def command_line(words: Sequence[Word]) -> str:
    return shlex.join(map(str, words))


def wait_until(condition: Callable[[], object], what: str, timeout: float = TIMEOUT) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(0.005)


@dataclass
class Result:
    command: str
    status: int  # negative: the signal that ended it
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return decode(self.stdout_bytes)

    @property
    def rows(self) -> list[list[str]]:
        """The words of each line of stdout that has any."""
        return [line.split() for line in self.stdout.splitlines() if line.strip()]

    def failure(self, what: str) -> AssertionError:
        return AssertionError(f"{what}: {self.command}\n--- stdout\n{self.stdout[-2000:]}"
                              f"\n--- stderr\n{self.stderr[-6000:]}")

    def expect(self, status: int | None) -> None:
        """None accepts any ending but a crash."""
        sanitizers.check(self.stderr)
        if status is None and self.status in (sanitizers.STATUS, *(-crash for crash in CRASHES)):
            raise self.failure(f"crashed with status {self.status}")
        if status is not None and self.status != status:
            raise self.failure(f"status {self.status}, expected {status}")


def _contents(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)


class Process:
    """A program in the background. Leaving its `with` block ends it and its process group.

    `env` adds to the environment; other options are those of subprocess.Popen.
    """

    def __init__(self, words: Sequence[Word], env: Mapping[str, str] | None = None,
                 **options: Any) -> None:
        self.command = command_line(words)
        self._stdout = tempfile.TemporaryFile("a+b")
        self._stderr = tempfile.TemporaryFile("a+b")
        options = {"stdin": subprocess.DEVNULL, "stdout": self._stdout, "stderr": self._stderr,
                   **options}
        self.popen: subprocess.Popen[bytes] = subprocess.Popen(
            [str(word) for word in words], start_new_session=True,
            env={**os.environ, **(env or {})}, **options)
        self.pid = self.popen.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        self._stdout.close()
        self._stderr.close()

    def so_far(self) -> Result:
        return Result(self.command, self.popen.returncode or 0, _contents(self._stdout),
                      decode(_contents(self._stderr)))

    def wait_for(self, text: str, timeout: float = TIMEOUT) -> None:
        """Returns once `text` has appeared on stdout or stderr."""
        def printed() -> bool:
            ended = self.popen.poll() is not None
            result = self.so_far()
            found = text in result.stdout or text in result.stderr
            if ended and not found:
                sanitizers.check(result.stderr)
                raise result.failure(f"ended without printing {text!r}")
            return found
        wait_until(printed, f"{text!r} from {self.command}", timeout)

    def signal(self, number: int) -> None:
        self.popen.send_signal(number)

    def finish(self, status: int | None = 0, timeout: float = TIMEOUT,
               input: str | bytes | None = None) -> Result:
        try:
            self.popen.communicate(input.encode() if isinstance(input, str) else input, timeout)
        except subprocess.TimeoutExpired:
            raise self.so_far().failure(f"still running after {timeout:g} s") from None
        result = self.so_far()
        result.expect(status)
        return result


def run(*words: Word, status: int | None = 0, timeout: float = TIMEOUT,
        input: str | bytes | None = None, **options: Any) -> Result:
    """Runs a program to its end, which must be `status`. `input` arrives through a pipe."""
    if input is not None:
        options["stdin"] = subprocess.PIPE
    with Process(words, **options) as process:
        return process.finish(status, timeout, input)


@dataclass
class Program:
    """One of our programs: call it as run(), or start() it as a Process."""

    path: Path

    def __call__(self, *arguments: Word, **options: Any) -> Result:
        return run(self.path, *arguments, **options)

    def start(self, *arguments: Word, **options: Any) -> Process:
        return Process([self.path, *arguments], **options)
