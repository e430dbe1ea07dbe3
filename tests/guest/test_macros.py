"""The constants that BTF cannot give are what each guest kernel's own headers say."""

import re
from pathlib import Path

import pytest

from harness.guest import kernels

OURS = Path(__file__).parents[2] / "record/kernel/macros.h"


def defined_numbers(headers):
    """The macros that are one number or one shifted bit, perhaps in a cast and parentheses."""
    pattern = r"^#define\s+(\w+)\s+[( ]*(?:__force \w+\))?(0x[0-9a-fA-F]+|[1-9]\d*)U?(?: << (\d+))?"
    return {name: int(number, 0) << int(shift or 0) for header in headers
            for name, number, shift in re.findall(pattern, header.read_text(), re.MULTILINE)}


@pytest.mark.parametrize("series", kernels.SERIES)
def test_macros_have_the_values_of_the_kernel(kernel_headers, series):
    theirs = defined_numbers(kernel_headers(series))
    ours = re.findall(r"KERNEL_(\w+) = (\w+),(?: /\* once (\w+))?", OURS.read_text())
    assert len(ours) == OURS.read_text().count(" = ")
    assert {name: int(value, 0) for name, value, _ in ours} == {
        name: theirs.get(name, theirs.get(former)) for name, _, former in ours}
