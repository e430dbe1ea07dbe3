"""Where the kernel's tracepoints mislead, the probes tell what the program saw."""

import pytest

from harness import linux_ways


@pytest.fixture(scope="module")
def capture(record, workload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    (folder / "linux_ways").symlink_to(workload("linux_ways"))
    (folder / "work.sh").write_text(f"cd {folder}; {linux_ways.SCRIPT}")
    return record(linux_ways.PROGRAM, ["sh", "-e", folder / "work.sh"])


@pytest.mark.parametrize("check", linux_ways.CHECKS)
def test_known_answers(dtanalyze, capture, check):
    check(lambda program: dtanalyze("-qn", program, capture).rows)
