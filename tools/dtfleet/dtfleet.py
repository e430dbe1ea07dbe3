#!/usr/bin/python3
"""Runs one D program over a fleet's captures, on Dask Distributed.

Each worker says which recordings it holds. Batches of them become `dtanalyze --partial` tasks that
may run only where their files are; `--merge` tasks join those as a tree; END runs here. Tasks are
pure, so Dask redoes those of a lost worker. This file's functions travel to the workers by value,
which therefore need only Dask and dtanalyze.
"""

from __future__ import annotations

import asyncio
import getopt
import logging
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Callable, NoReturn, Sequence

HELP = """\
usage: dtfleet [OPTION]... CAPTURE|DIRECTORY... [-- MACRO_ARGUMENT...]

Runs a D program whose events only aggregate over many hosts' captures, on Dask workers, and prints
what one dtanalyze would. Each worker looks for the paths on its own machine.

  --scheduler ADDRESS  use this Dask scheduler, in place of a cluster on this machine's loopback
  --workers N          wait for N workers; without --scheduler, run N jobs, not one for each core
  --wait SECONDS       how long to wait for a worker to come or to come back (30)
  --dtanalyze PATH     the program that workers run; by default the one beside dtfleet, or on PATH
  --progress           report progress even when stderr is not a terminal
  -h, --help           show this

As in dtanalyze: -n -s -q -x -Z -w -C -D -U -I -L -o --from --to --format --strict --debug-dir
--perf-map
"""

FAILURE, USAGE, INCOMPLETE = 1, 2, 3
SENT = "-s", "--perf-map"  # the options whose files go to the workers
FAN_IN = 8
BATCHES_A_THREAD = 4  # few enough to cost little, and enough to even out and to redo cheaply
MOST_FILES_A_BATCH = 1000
RETRIES = 2
POLL_SECONDS = 0.5


def say(text: str) -> None:
    """Text from workers and file names must not command the terminal."""
    plain = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    erase = "\r\033[K" if sys.stderr.isatty() else ""
    print(f"{erase}dtfleet: {plain}", file=sys.stderr, flush=True)


def fail(text: str, status: int = FAILURE) -> NoReturn:
    say(text)
    sys.exit(status)


@dataclass
class Job:
    """All that a worker needs to know."""

    dtanalyze: str
    options: list[tuple[str, str]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)  # scripts and perf maps
    macro_arguments: list[str] = field(default_factory=list)

    def executable(self) -> str:
        path = shutil.which(self.dtanalyze) or shutil.which(os.path.basename(self.dtanalyze))
        if not path:
            raise RuntimeError(f"{self.dtanalyze} is not installed on {os.uname().nodename}")
        return path

    def command(self, directory: str, words: Sequence[str]) -> list[str]:
        """Files that this machine lacks are put under `directory`. A map's name has its pid."""
        command = [self.executable()]
        for option, value in self.options:
            if option in SENT and value in self.files and not holds(value, self.files[value]):
                folder = tempfile.mkdtemp(dir=directory)
                value = write_file(folder, os.path.basename(value), self.files[value])
            command += [option] if option in ("-q", "-Z", "-w", "-C") else [option, value]
        return [*command, *words, "--", *self.macro_arguments]


@dataclass(frozen=True)
class Recording:
    identity: str
    paths: tuple[str, ...]
    size: int


@dataclass
class Holdings:
    recordings: list[Recording]
    paths_found: set[str]
    problems: list[str]


# What runs on the workers.

def write_file(directory: str, name: str, contents: bytes) -> str:
    with open(os.path.join(directory, name), "wb") as file:
        file.write(contents)
    return file.name


def holds(path: str, contents: bytes) -> bool:
    """Under its own name, a script finds its includes, and messages point to the right place."""
    if path.startswith(("/dev/", "/proc/")) or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read() == contents
    except OSError:
        return False


def output_of(command: Sequence[str]) -> bytes:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if result.returncode != 0:
        reason = result.stderr.decode(errors="replace").strip().removeprefix("dtanalyze: ")
        raise RuntimeError(reason or f"dtanalyze ended with status {result.returncode}")
    return result.stdout


def survey(job: Job, paths: list[str]) -> Holdings:
    found = [path for path in paths if os.path.lexists(path)]
    files: dict[str, set[str]] = defaultdict(set)
    problems = []
    for first in range(0, len(found), MOST_FILES_A_BATCH):
        some = found[first:first + MOST_FILES_A_BATCH]
        for line in output_of([job.executable(), "--recordings", *some]).splitlines():
            identity, text, path = (os.fsdecode(word.decode("unicode_escape").encode("latin-1"))
                                    for word in line.split(b"\t"))
            if identity == "-":
                problems.append(f"{os.uname().nodename}: {text}")
            else:
                files[identity].add(path)
    recordings = [Recording(identity, tuple(sorted(names)), sum(map(size_of, names)))
                  for identity, names in files.items()]
    return Holdings(recordings, set(found), problems)


def size_of(path: str) -> int:
    """A file that has just been rotated away is for dtanalyze to name."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def make_partial(job: Job, paths: list[str], threads: list[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="dtfleet-") as directory:
        return output_of(job.command(directory, [*threads, "--partial", "-", *paths]))


def merge_partials(job: Job, *partials: bytes) -> bytes:
    with tempfile.TemporaryDirectory(prefix="dtfleet-") as directory:
        files = [write_file(directory, f"{i}.dtp", partial) for i, partial in enumerate(partials)]
        return output_of(job.command(directory, ["--partial", "-", "--merge", *files]))


# What runs here.

@dataclass
class Settings:
    job: Job
    paths: list[str] = field(default_factory=list)
    final_options: list[str] = field(default_factory=list)
    scheduler: str | None = None
    workers: int = 0
    patience: int = 30
    shows_progress: bool = False


def whole_number(option: str, value: str, least: int) -> int:
    if not value.isdecimal() or int(value) < least:
        fail(f"{option}: '{value}' is not a whole number of {least} or more", USAGE)
    return int(value)


def take_option(settings: Settings, option: str, value: str) -> None:
    if option in ("-h", "--help"):
        print(HELP, end="")
        sys.exit(0)
    elif option == "--scheduler":
        settings.scheduler = value
    elif option == "--workers":
        settings.workers = whole_number(option, value, 1)
    elif option == "--wait":
        settings.patience = whole_number(option, value, 0)
    elif option == "--dtanalyze":
        settings.job.dtanalyze = os.path.abspath(value) if "/" in value else value
    elif option == "--progress":
        settings.shows_progress = True
    elif option in ("-o", "--format", "--strict"):
        settings.final_options += [option] if option == "--strict" else [option, value]
    elif option in ("-I", "-L", "--debug-dir"):
        settings.job.options.append((option, os.path.abspath(value)))
    else:
        settings.job.options.append((option, value))


def parse(words: list[str]) -> Settings:
    dashes = words.index("--") if "--" in words else len(words)
    beside = os.path.join(os.path.dirname(os.path.abspath(__file__)), "dtanalyze")
    settings = Settings(Job(beside, macro_arguments=words[dashes + 1:]))
    try:
        options, paths = getopt.gnu_getopt(
            words[:dashes], "hn:s:qx:ZwCD:U:I:L:o:",
            "help scheduler= workers= wait= dtanalyze= progress from= to= format= strict "
            "debug-dir= perf-map=".split())
    except getopt.GetoptError as error:
        fail(f"{error.msg}; --help lists the options", USAGE)
    for option, value in options:
        take_option(settings, option, value)
    if not paths or not any(option in ("-n", "-s") for option, _ in options):
        fail("give a program (-n or -s) and captures; --help says more", USAGE)
    for option, value in options:
        if option in SENT and ("/" in value or os.path.exists(value)):  # or else it is a sample
            with open(value, "rb") as file:
                settings.job.files[value] = file.read()
    settings.paths = list(dict.fromkeys(os.path.abspath(path) for path in paths))
    return settings


def require_same_release(who: str, versions: dict[str, Any]) -> None:
    """Dask's protocol changes between releases, and tasks travel as one Python's bytecode."""
    from distributed.versions import get_versions

    def release(packages: dict[str, Any]) -> str:
        dask, python = (".".join(str(packages.get(name)).split(".")[:2])
                        for name in ("distributed", "python"))
        return f"Dask {dask} on Python {python}"

    theirs, ours = release(versions["packages"]), release(get_versions()["packages"])
    if theirs != ours:
        fail(f"{who} runs {theirs}, and dtfleet has {ours}; "
             "they must be the same, so run dtfleet with the Python that the cluster uses")


async def scheduler_versions(address: str, timeout: int) -> Any:
    """This needs no Client, which may fail in any way against another release."""
    from distributed import Security, rpc
    async with rpc(address, timeout=timeout,
                   connection_args=Security().get_connection_args("client")) as scheduler:
        return await asyncio.wait_for(scheduler.versions(), timeout + 5)


def connect(settings: Settings, stack: ExitStack) -> Any:
    try:
        import dask
        from distributed import Client, Scheduler, Security, SpecCluster, Worker
    except ImportError:
        fail("Dask is missing: apt-get install python3-distributed python3-cryptography")
    # What matters arrives as an exception. The rest is about connections that were closing anyway.
    for name in "distributed", "tornado", "asyncio":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if settings.scheduler:
        timeout = max(settings.patience, 1)
        require_same_release("the scheduler",
                             asyncio.run(scheduler_versions(settings.scheduler, timeout)))
        return stack.enter_context(Client(settings.scheduler, timeout=timeout))
    # The work is done in child processes, so one worker's threads use every core. Whoever can talk
    # to a scheduler can run code, so throwaway certificates keep this machine's other users out.
    stack.enter_context(dask.config.set({
        "distributed.scheduler.http.routes": [], "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s",
        "temporary-directory": stack.enter_context(tempfile.TemporaryDirectory())}))
    security = Security.temporary()
    # Dask listens for HTTP even without a dashboard, and on every interface unless it is told.
    private = {"host": "127.0.0.1", "protocol": "tls://", "port": 0, "security": security,
               "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    threads = settings.workers or len(os.sched_getaffinity(0))
    worker = {"cls": Worker, "options": {**private, "nthreads": threads, "memory_limit": 0}}
    cluster = stack.enter_context(SpecCluster(
        scheduler={"cls": Scheduler, "options": private}, workers={"local": worker},
        security=security, silence_logs=logging.CRITICAL))
    return stack.enter_context(Client(cluster))


@dataclass
class Batch:
    holders: frozenset[str]
    recordings: list[Recording] = field(default_factory=list)
    size: int = 0
    future: Any = None

    @property
    def paths(self) -> list[str]:
        return [path for recording in self.recordings for path in recording.paths]


def make_batches(holders: dict[Recording, set[str]], threads: dict[str, int]) -> list[Batch]:
    """Deals the recordings that the same workers hold, largest first, into even batches."""
    groups: dict[frozenset[str], list[Recording]] = defaultdict(list)
    for recording, workers in holders.items():
        groups[frozenset(workers)].append(recording)
    batches = []
    for owners, recordings in groups.items():
        files = sum(len(recording.paths) for recording in recordings)
        count = max(BATCHES_A_THREAD * sum(threads[worker] for worker in owners),
                    files // MOST_FILES_A_BATCH)
        dealt = [Batch(owners) for _ in range(min(count, len(recordings)))]
        for recording in sorted(recordings, key=lambda each: -each.size):
            lightest = min(dealt, key=lambda batch: batch.size)
            lightest.recordings.append(recording)
            lightest.size += recording.size
        batches += dealt
    return batches


class Driver:
    def __init__(self, settings: Settings, client: Any) -> None:
        self.settings = settings
        self.client = client
        self.seen: set[Recording] = set()
        self.unreachable: list[Recording] = []
        self.left_out: set[str] = set()
        self.last_progress = ""

    def threads(self) -> dict[str, int]:
        return dict(self.client.nthreads())

    def submit(self, task: Callable[..., object], *arguments: object, **options: object) -> Any:
        return self.client.submit(task, self.settings.job, *arguments, pure=False, retries=RETRIES,
                                  **options)

    @staticmethod
    def is_done_soon(future: Any) -> bool:
        deadline = time.monotonic() + POLL_SECONDS
        while not future.done() and time.monotonic() < deadline:
            time.sleep(0.01)
        return bool(future.done())

    def await_workers(self, count: int) -> None:
        deadline = time.monotonic() + self.settings.patience
        while (present := len(self.threads())) < count:
            if time.monotonic() > deadline:
                fail(f"the scheduler has {present} of the {count} workers needed; "
                     "start more with `dask worker`, or raise --wait")
            time.sleep(0.05)

    def find_recordings(self, threads: dict[str, int]) -> dict[Recording, set[str]]:
        futures = {worker: self.submit(survey, self.settings.paths, workers=[worker])
                   for worker in threads}
        holders: dict[Recording, set[str]] = defaultdict(set)
        found: set[str] = set()
        for worker, future in futures.items():
            holdings = self.result_from(worker, future)
            if holdings is None:
                self.left_out.add(f"whatever only {worker} held: it was lost before it could tell")
                continue
            if not holdings.recordings:
                say(f"the worker {worker} has none of the captures")
            found |= holdings.paths_found
            self.left_out.update(holdings.problems)
            for recording in holdings.recordings:
                holders[recording].add(worker)
        self.left_out.update(f"no worker has {path}" for path in set(self.settings.paths) - found)
        return holders

    def result_from(self, worker: str, future: Any) -> Holdings | None:
        while not self.is_done_soon(future):
            if worker not in self.threads():
                return None
        try:
            holdings: Holdings = future.result(timeout=max(self.settings.patience, 5))
        except asyncio.TimeoutError:
            return None
        return holdings

    def show_progress(self, batches: list[Batch]) -> None:
        done = sum(len(batch.recordings) for batch in batches if batch.future.done())
        text = f"{done} of {sum(len(batch.recordings) for batch in batches)} recordings"
        if sys.stderr.isatty():
            print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
        elif self.settings.shows_progress and text != self.last_progress:
            say(text)
        self.last_progress = text

    def watch(self, root: Any, batches: list[Batch], workers: set[str]) -> bytes | None:
        """None if some batch has no worker left, once its own have had time to come back."""
        deadline = None
        while True:
            is_done = self.is_done_soon(root)
            self.show_progress(batches)
            if is_done:
                try:
                    return bytes(root.result(timeout=max(self.settings.patience, 5)))
                except asyncio.TimeoutError:
                    pass
            live = set(self.threads())
            for worker in workers - live:
                say(f"lost the worker {worker}; its work will be done again")
            has_newcomer, workers = bool(live - workers), live
            if all(batch.future.done() or batch.holders & live for batch in batches):
                deadline = None
            elif has_newcomer or time.monotonic() >= (
                    deadline := deadline or time.monotonic() + self.settings.patience):
                return None

    def attempt(self) -> bytes | None:
        threads = self.threads()
        holders = self.find_recordings(threads)
        self.seen |= holders.keys()
        present = {recording.identity for recording in holders}
        self.unreachable = [each for each in self.seen if each.identity not in present]
        batches = make_batches(holders, threads)
        if not batches:
            self.report()
            fail("no capture could be read")
        share = ["--threads", "1"] if len(batches) >= sum(threads.values()) else []
        for batch in batches:
            batch.future = self.submit(make_partial, batch.paths, share,
                                       workers=sorted(batch.holders))
        level = [batch.future for batch in batches]
        while len(level) > 1:
            level = [self.submit(merge_partials, *level[first:first + FAN_IN])
                     for first in range(0, len(level), FAN_IN)]
        return self.watch(level[0], batches, set(threads))

    def report(self) -> bool:
        """Names what the result lacks, and tells whether there is any."""
        lost = {f"{path}: its workers are lost" for each in self.unreachable for path in each.paths}
        for text in sorted(self.left_out | lost):
            say(f"left out: {text}")
        return bool(self.left_out or lost)

    def run(self) -> bytes:
        self.await_workers(self.settings.workers if self.settings.scheduler else 1)
        answers = self.client.sync(self.client.scheduler.broadcast, msg={"op": "versions"},
                                   on_error="ignore")
        for worker, versions in answers.items():
            require_same_release(f"the worker {worker}", versions)
        while True:
            self.await_workers(1)
            if (partial := self.attempt()) is not None:
                return partial


def finish(settings: Settings, partial: bytes) -> int:
    if sys.stderr.isatty():
        print("\r\033[K", end="", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(prefix="dtfleet-") as directory:
        words = [*settings.final_options, "--merge", write_file(directory, "fleet", partial)]
        status = subprocess.run(settings.job.command(directory, words)).returncode
    return status if status >= 0 else 128 - status


def main() -> int:
    if sys.version_info < (3, 9):
        fail("this needs Python 3.9 or later")
    settings = parse(sys.argv[1:])
    settings.job.executable()
    with ExitStack() as stack:
        driver = Driver(settings, connect(settings, stack))
        partial = driver.run()
    is_incomplete = driver.report()
    status = finish(settings, partial)
    is_strict = "--strict" in settings.final_options
    return INCOMPLETE if is_incomplete and is_strict and status == 0 else status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        fail("interrupted", 128 + signal.SIGINT)
    except Exception as problem:  # Dask raises whatever a worker or a connection did
        fail(str(problem) or type(problem).__name__)
