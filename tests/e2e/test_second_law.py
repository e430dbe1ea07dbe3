"""Any question over any capture gets the answer of its own recording, or --strict fails.

DT_SEEDS=FIRST:COUNT tries other workloads, programs and questions.
"""

import os
import re
import shutil

import pytest

from harness.process import command_line, run
from harness.random_questions import Questions

FIRST, COUNT = map(int, os.environ.get("DT_SEEDS", "0:5").split(":"))
SEEDS = range(FIRST, FIRST + COUNT)

# Recordings have different times, so a window is found in each by the steps of the workload.
STEPS = 'syscall::getpgid:entry { printf("%d %d\\n", -arg0, walltimestamp); }'
BROAD = [["-n", "syscall:::"], ["-n", "syscall:::", "--with", "fds,ustack"],
         ["-n", "syscall:::, proc:::, fsinfo:::", "-x", "strsize=1k"]]
# This note is about the question itself, and no recording takes it away.
OF_THREADS = re.compile(r"^.*execname is the name of a thread.*\n.*\n", re.MULTILINE)


class Trial:
    """One workload, and the recordings of it."""

    def __init__(self, seed, dtrec, dtanalyze, workload, directory):
        self.questions = Questions(seed)
        self.random = self.questions.random
        self.dtrec, self.dtanalyze = dtrec, dtanalyze
        self.directory = directory / "work"
        self.directory.mkdir()
        self.command = [workload("seeded_work"), seed]
        self.padding = self.random.choice(["short", "long" * 500])
        self.count = 0

    def record(self, arguments, *flags, pause=0):
        self.count += 1
        capture = self.directory.parent / f"{self.count}.dtr"
        command = command_line([*self.command, f"{pause:02}", self.padding])
        self.dtrec("--tree", *arguments, "--also", "-n", STEPS, "-c", command, "-o", capture,
                   *flags, cwd=self.directory)
        return capture

    def ask(self, *arguments):
        return self.dtanalyze("--strict", "-q", *arguments, status=None, cwd=self.directory)

    def steps(self, capture):
        """The TIME at which each step begins."""
        return {int(step): f"@{time[:-9]}.{time[-9:]}"
                for step, time in self.dtanalyze("-qn", STEPS, capture).rows}

    def own(self, question):
        """The question's own recording, over which it has nothing to warn of."""
        capture = self.record(question.arguments)
        stored, typed = self.ask(capture), self.ask(*question.arguments, capture)
        stored.expect(0)
        typed.expect(0)
        assert typed.stdout == stored.stdout, typed.command
        return capture

    def check(self, question, truth, *where):
        """Gives the result, which is right or else not passed by --strict."""
        result = self.ask(*question.arguments, *where)
        assert result.status in (0, 1, 3), result.stderr
        if result.status == 0 or not OF_THREADS.sub("", result.stderr):
            assert result.stdout == truth.stdout, f"{result.command}\n{truth.command}"
        return result

    def follow(self, result):
        """Runs the advice, and gives its capture."""
        advice = re.search(r"to record [a-z ]+: (dtrec --tree .*? -o new.dtr)", result.stderr, re.S)
        assert advice, result.stderr
        run("bash", "-c", advice[1], cwd=self.directory,
            env={"PATH": f"{self.dtrec.path.parent}:/usr/bin:/bin"})
        self.count += 1
        return shutil.move(self.directory / "new.dtr", self.directory.parent / f"{self.count}.dtr")

    def recording_for(self, question):
        """The arguments of a program that may well answer the question."""
        related = self.questions.variation(question)
        more = type(question)(question.parts + related.parts, related.options)
        return self.random.choice([*BROAD, more.arguments, more.arguments, related.arguments])


@pytest.fixture(params=SEEDS)
def trial(request, bpf, dtrec, dtanalyze, workload, tmp_path):
    return Trial(request.param, dtrec, dtanalyze, workload, tmp_path)


def test_another_question_is_answered_or_advised(trial):
    program = trial.questions.program()
    capture = trial.own(program)
    like = trial.questions.variation
    for question in (like(program), like(program), trial.questions.program()):
        truth = trial.ask(trial.own(question))
        result = trial.check(question, truth, capture)
        if result.status == 0 or not OF_THREADS.sub("", result.stderr):
            continue
        advised = trial.follow(result)
        trial.check(question, truth, advised).expect(0)
        assert trial.ask(advised).stdout == trial.ask(capture).stdout, "the advice lost something"


def test_windows_and_cuts(trial, dttool, tmp_path):
    question = trial.questions.program()
    own, other = trial.own(question), trial.record(trial.recording_for(question))
    first, last = sorted(trial.random.sample(range(1, 80), 2))
    own_window, window = (["--from", steps[first], "--to", steps[last]]
                          for steps in (trial.steps(own), trial.steps(other)))
    truth = trial.ask(*own_window, own)
    truth.expect(0)
    trial.check(question, truth, *window, other)

    cut = tmp_path / "cut.dtr"
    if question.has_memory:
        dttool("cut", *own_window, own, "-o", tmp_path / "own-cut.dtr")
        truth = trial.ask(tmp_path / "own-cut.dtr")
    dttool("cut", *window, other, "-o", cut)
    trial.check(question, truth, cut)
    for selection in (["--probe", "syscall::[grw]*:"], ["--probe", "syscall:::entry"],
                      ["--process", "seeded_work"], ["--execname", "*work*"]):
        dttool("cut", "--force", *selection, other, "-o", cut)
        trial.check(question, trial.ask(own), cut)


def test_rotated_files_and_flight_windows(trial):
    question = trial.questions.program()
    own = trial.own(question)
    flags = trial.random.choice([["--rotate", "100ms"], ["--last", "100ms"]])
    other = trial.record(trial.recording_for(question), *flags, pause=70)
    if other.is_dir():
        trial.check(question, trial.ask(own), other)
    if question.has_memory:
        return
    for part in sorted(other.iterdir()) if other.is_dir() else [other]:
        if len(steps := trial.steps(part)) > 1:
            own_window, window = (["--from", times[min(steps)], "--to", times[max(steps)]]
                                  for times in (trial.steps(own), steps))
            trial.check(question, trial.ask(*own_window, own), *window, part)
