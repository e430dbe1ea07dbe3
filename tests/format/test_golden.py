"""Captures that a release wrote. Add new ones; never change these.

NAME.txt is all of NAME.dtr, which tests/unit/format/golden_test.c holds the real reader to.
NAME.out is what its embedded program prints. They were recorded in the guest, on Linux 6.12;
edited.dtr is profile.dtr cut short, then cut and redacted. arm64.dtr is from the arm64 guest, and
imported.dtr from a perf.data.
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


def test_an_import_still_says_what_it_lacks(dtanalyze):
    result = dtanalyze("-qn", "profile::: { @[cpu] = count(); }",
                       Path(__file__).with_name("golden") / "imported.dtr", status=1)
    assert "cpu" in result.stderr and not result.stdout


def test_the_readers_agree_on_a_new_recording(record, dtanalyze, workload):
    path = record("syscall:::",
                  ["sh", "-c", f"{workload('column_shapes')} & ls -R /usr/include/linux; wait"])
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


def test_the_readers_agree_on_ids_across_segments(bpf, dtrec, dttool, dtanalyze, tmp_path):
    dtrec("--tree", "-n", "syscall::openat:entry", "--rotate", "300ms", "-o", tmp_path / "set",
          "-c", "sh -c 'cat /dev/null; sleep 1; ls /usr'")
    dttool("merge", *(tmp_path / "set").glob("*.dtr"), "-o", tmp_path / "a.dtr")
    capture, segments, expected = Capture(tmp_path / "a.dtr"), {}, []
    [probe] = capture.probes.values()
    path_field = [field["name"] for field in probe["fields"]].index(b"copyinstr(arg1)")
    for part in capture.rounds:
        known = segments.setdefault(part["segment"], {"thread": [None], "blob": [None, None]})
        for name, definition in part["records"]:
            known.setdefault(name, []).append(definition)
        for time, _, _, thread_id, *values in part["events"]:
            thread, blob = known["thread"][thread_id], known["blob"][values[path_field]]
            if blob:
                expected.append([str(time + part["wall_offset"]), str(thread["pid"]),
                                 thread["execname"].decode(), blob["bytes"].decode()])
    program = (r'syscall::openat:entry { printf("%u %u %s %s\n", walltimestamp, pid, execname, '
               'copyinstr(arg1)); }')
    assert sum(len(known["blob"]) > 2 for known in segments.values()) > 1
    assert dtanalyze("-qn", program, tmp_path / "a.dtr").rows == expected


def test_the_page_describes_every_member_that_is_written(record):
    capture = Capture(record("syscall::openat:entry { @[ustack(), stack()] = count(); }", "ls /"))
    definitions = [pair for part in capture.rounds for pair in part["records"]]
    assert {name for name, _ in definitions} >= set("thread blob stack file symbol mapping".split())
    assert "'undescribed':" not in repr([capture.info, capture.probes, definitions])


def test_a_depth_past_the_recorded_frames_is_said_to_be_short(dtanalyze):
    result = dtanalyze("--strict", "-qn", "profile-97 { @ = max(stackdepth); }",
                       Path(__file__).with_name("golden") / "profile.dtr", status=3)
    assert "40 stacks cut short by the recording, which took fewer frames" in result.stderr
