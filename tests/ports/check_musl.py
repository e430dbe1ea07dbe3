"""The analyzer on musl, with no library but zstd: make test-ports."""

import pytest

from harness import questions
from harness.build import RELEASE
from harness.process import run

DTANALYZE, DTTOOL = RELEASE / "musl/dtanalyze", RELEASE / "musl/dttool"


@pytest.mark.parametrize("name", questions.ALL)
def test_it_answers_as_the_full_build_does(dtanalyze, name):
    capture, program = questions.ALL[name]
    result = run(DTANALYZE, "-qn", program, capture)
    assert result.rows
    assert result.stdout == dtanalyze("-qn", program, capture).stdout


def test_it_edits_captures(dtanalyze, tmp_path):
    run(DTTOOL, "repair", questions.ARM64_CAPTURE, "-o", tmp_path / "copy.dtr")
    assert (dtanalyze("-qn", questions.STACK_QUESTION, tmp_path / "copy.dtr").stdout
            == dtanalyze("-qn", questions.STACK_QUESTION, questions.ARM64_CAPTURE).stdout)


def test_the_prompt_works_without_libedit():
    result = run(DTANALYZE, "--prompt", "-q", questions.X86_CAPTURE, input="BEGIN { trace(7); }\n")
    assert result.rows == [["7"]]


def test_debug_files_are_refused_with_the_reason(tmp_path):
    result = run(DTANALYZE, "--debug-dir", tmp_path, questions.X86_CAPTURE, status=1)
    assert "without elfutils" in result.stderr
