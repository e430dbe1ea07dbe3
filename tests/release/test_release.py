"""What was written against the first release keeps working. The files beside this are its facts."""

import json

import pytest

from harness import build
from harness.process import run
from release import answers

ANSWERS = answers.load()
D_OPTIONS = " ".join(answers.lines("d-options.txt")).split()
COMMAND_LINES = answers.lines("options.txt")
# A sample whose name starts with one of these needs the probes of that program.
APPLICATIONS = {"python": "/usr/bin/python3.11 -V", "ruby": "ruby -v",
                "postgres": "/usr/lib/postgresql/15/bin/postgres -V"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return answers.furnish(tmp_path_factory.mktemp("release"))


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_options_are_accepted(line):
    """Options are parsed in order, so the help appears only if all before it were accepted."""
    program, *arguments = line.split()
    assert run(build.UNDER_TEST / program, *arguments, "--help").stdout.startswith("Usage: ")


@pytest.mark.parametrize("program", ["dtrec", "dtanalyze", "dttool", "dtrace"])
def test_help_and_version_are_accepted(program):
    for option in "-h", "-V", "--version":
        assert program in run(build.UNDER_TEST / program, option).stdout


def test_d_options_are_accepted(dtanalyze, tmp_path):
    dtanalyze("-en", "BEGIN {}", *(f"-x{option}" for option in D_OPTIONS), cwd=tmp_path)
    assert "nosuch" in dtanalyze("-en", "BEGIN {}", "-xnosuch", status=None).stderr


def test_built_ins_compile(dtrec):
    dtrec("-ew", "-s", answers.HERE / "builtins.d")


@pytest.mark.parametrize("name", answers.sample_names())
def test_a_sample_is_planned_by_its_name_and_from_its_released_text(name, release, directory):
    command = APPLICATIONS.get(name.split("-")[0], "true")
    for script in name, f"released/{name}":
        plan = release("dtrec")("-s", script, "--plan", "--tree", "-c", command, cwd=directory)
        assert "Attaches to:" in plan.stdout


def test_every_question_has_an_answer():
    assert set(answers.lines("questions.txt")) <= set(ANSWERS)


def without_new_members(now, then):
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: without_new_members(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_new_members, now, then))
    return now


@pytest.mark.parametrize("question", ANSWERS)
def test_the_answer_is_the_same(question, directory):
    status, stdout = answers.ask(build.UNDER_TEST, question, directory)
    released_status, released_stdout = ANSWERS[question]
    assert status == released_status
    if question.startswith(("dttool info --json", "dtanalyze --format perfetto")):
        released = json.loads(released_stdout)
        assert without_new_members(json.loads(stdout), released) == released
    else:
        assert stdout.split("\n") == released_stdout.split("\n")
