"""The checks of tests/e2e/test_linux_ways.py, on each kernel."""

import pytest

from harness import linux_ways


@pytest.fixture(scope="module")
def capture(guest, workload, tmp_path_factory):
    script = tmp_path_factory.mktemp("ways") / "work.sh"
    script.write_text(linux_ways.SCRIPT)
    return guest.run(f"dtrec --tree -n '{linux_ways.PROGRAM}' -c 'sh -e work.sh' -o out/ways.dtr",
                     [script, workload("linux_ways")]).out / "ways.dtr"


@pytest.mark.parametrize("check", linux_ways.CHECKS)
def test_known_answers_in_a_guest(dtanalyze, capture, check):
    check(lambda program: dtanalyze("-qn", program, capture).rows)
