"""Runs each cmocka program. Its cases are counted one by one in the closing line."""

import re
from collections import Counter

import pytest

from harness.build import ROOT, UNDER_TEST, make
from harness.process import run

UNITS = ROOT / "tests/unit"
NAMES = sorted(str(path.relative_to(UNITS).with_suffix("")) for path in UNITS.rglob("*_test.c"))
OUTCOME = re.compile(r"^\[ +(OK|SKIPPED) +\] (\S+)$", re.MULTILINE)


@pytest.mark.parametrize("name", NAMES)
def test_unit(name, record_property):
    result = run(make(UNDER_TEST / "tests/unit" / name), cwd=ROOT, timeout=240)
    cases = OUTCOME.findall(result.stdout)
    counts = Counter(outcome for outcome, _ in cases)
    assert cases, "the program ran no case"
    record_property("cases", {"passed": counts["OK"], "skipped": counts["SKIPPED"]})
