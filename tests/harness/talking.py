"""A process that does its work a line of input at a time, so that a test sets the pace."""

import select
import subprocess

from harness.process import TIMEOUT, Word


class Talker:
    def __init__(self, *words: Word) -> None:
        self.process = subprocess.Popen([str(word) for word in words], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, bufsize=0)
        self.pid = self.process.pid

    def __enter__(self) -> "Talker":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def say(self, line: str = "") -> None:
        assert self.process.stdin
        self.process.stdin.write(line.encode() + b"\n")

    def hear(self) -> str:
        assert self.process.stdout
        assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "no answer came"
        return bytes(self.process.stdout.readline()).decode().strip()

    def ask(self, line: str = "") -> str:
        self.say(line)
        return self.hear()

    def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        self.process.stdin = None
        assert self.process.wait(TIMEOUT) == 0
