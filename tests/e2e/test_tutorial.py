"""Each command of the README and the tutorial prints what is shown, blanks and margins aside."""

import re

import pytest

from harness.build import ROOT, UNDER_TEST
from harness.process import run

# A command goes on over lines that are indented by ten. A blank line ends its output.
STEP = re.compile(r"^    \$ (.*(?:\n {10}.*)*)\n((?:    .*\n)*)", re.M)
PAGE = (ROOT / "README.md").read_text() + (ROOT / "docs/tutorial.md").read_text()
STEPS = STEP.findall(PAGE)


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip()]


def test_every_step_is_found():
    assert len(STEPS) == PAGE.count("\n    $ ") >= 8


@pytest.mark.parametrize("command, shown", STEPS, ids=range(1, len(STEPS) + 1))
def test_step(command, shown):
    result = run("sh", "-c", f"exec 2>&1; {command}", cwd=ROOT / "samples", status=None,
                 env={"PATH": f"{UNDER_TEST}:/usr/bin:/bin"})
    assert rows(result.stdout) == rows(shown) != []
