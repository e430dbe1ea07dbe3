"""Each fuzz target survives its seeds and a short, seeded run of mutations."""

import pytest

from harness import fuzzing
from harness.process import run


@pytest.mark.parametrize("name", fuzzing.names())
def test_fuzz(name, tmp_path):
    command = fuzzing.command(name, tmp_path, "-seed=1", "-runs=20000", "-max_total_time=8")
    assert "Done " in run(*command, timeout=180).stderr
