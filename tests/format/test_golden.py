"""Captures that a release wrote. Add new ones; never change these.

NAME.txt is all of NAME.dtr, which tests/unit/format/golden_test.c holds the real reader to.
NAME.out is what its embedded program prints. They were recorded in the guest, on Linux 6.12;
edited.dtr is profile.dtr cut short, then cut and redacted.
"""

from pathlib import Path

import pytest

from format.plain_reader import Capture

GOLDEN = sorted(Path(__file__).with_name("golden").glob("*.dtr"))
each_golden = pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)


@each_golden
def test_the_second_reader_decodes_the_same(path):
    assert Capture(path).text() == path.with_suffix(".txt").read_text()


@each_golden
def test_replay_prints_the_same(path, dtanalyze):
    assert dtanalyze(path).stdout == path.with_suffix(".out").read_text()


def test_they_hold_every_coding_and_record():
    captures = [Capture(path) for path in GOLDEN]
    assert set().union(*(capture.codings for capture in captures)) == set(range(7))
    assert {name for capture in captures for name, _ in capture.lines()} == set(
        "info probe round loss thread blob stack file symbol mapping event end".split())


def test_the_readers_agree_on_a_new_recording(record, dtanalyze, workload):
    path = record("syscall:::",
                  ["sh", "-c", f"{workload('column_shapes')} & ls -R /usr/include/linux"])
    capture = Capture(path)
    expected = []
    for time, cpu, number, _, *values in (e for part in capture.rounds for e in part["events"]):
        probe = capture.probes[number]
        fields = [argument["field"] for argument in probe["arguments"]] + [None] * 3
        arguments = [values[field] if field in range(len(values)) else 0 for field in fields[:3]]
        expected.append([str(word) for word in (time, cpu, probe["id"], *arguments)])
    program = r'syscall::: { printf("%u %u %u %u %u %u\n", timestamp, cpu, id, arg0, arg1, arg2); }'
    assert len(expected) > 1600
    assert dtanalyze("-qn", program, path).rows == expected
