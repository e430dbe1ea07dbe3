"""info, verify, repair, cut and merge, on real recordings."""

import json
import os
import resource
from pathlib import Path

import pytest

from format.plain_reader import EVENTS, Capture, chunks

GOLDEN = Path(__file__).with_name("golden")
SYSCALLS, PROFILE = GOLDEN / "syscalls.dtr", GOLDEN / "profile.dtr"
TRACE = ["-qn", r'syscall::: { printf("%d %d %d %s %s %d\n", timestamp, cpu, pid, execname, '
         r'probefunc, arg0); }']


def info(dttool, *paths):
    return json.loads(dttool("info", "--json", *paths).stdout)


def test_info_counts_what_the_second_reader_does(dttool):
    capture, shown = Capture(SYSCALLS), info(dttool, SYSCALLS)
    probes = [event[2] for part in capture.rounds for event in part["events"]]
    assert [probe["events"] for probe in shown["probes"]] == [*map(probes.count, capture.probes)]
    assert (shown["events"], shown["lost"], shown["damage"]) == (len(probes), 0, [])
    assert (shown["user"], shown["scope"]) == ("root", "--tree")
    assert shown["end_reason"] == "the target exited"
    assert shown["sensitive"] == ["host", "commands", "paths", "strings", "kernel_addresses"]
    text = dttool("info", "-", input=SYSCALLS.read_bytes())
    assert ["800", "syscall:vmlinux:mbind:entry"] in text.rows
    assert "syscall:vmlinux:write:entry  filter /arg0 == 1/" in text.stdout


@pytest.mark.parametrize("contents, message", [
    (None, "No such file"), (b"", "is empty"), (b"#!/bin/sh\n" * 99, "is not a capture")])
def test_what_is_no_capture_gets_one_message(contents, message, dttool, tmp_path):
    if contents is not None:
        (tmp_path / "a.dtr").write_bytes(contents)
    for command in (["info"], ["verify"], ["repair", "-o", "b.dtr"]):
        assert message in dttool(*command, "a.dtr", status=1, cwd=tmp_path).stderr
    assert not (tmp_path / "b.dtr").exists()


@pytest.mark.parametrize("arguments", [
    [], ["mend"], ["info"], ["repair", SYSCALLS], ["cut", SYSCALLS, "-o", "/dev/null"],
    ["cut", "--pid", "init", SYSCALLS, "-o", "/dev/null"]])
def test_wrong_usage(arguments, dttool):
    assert "--help" in dttool(*arguments, status=2).stderr


def test_verify_names_damage_and_repair_remembers_it(dttool, dtanalyze, tmp_path):
    assert dttool("verify", SYSCALLS).stdout.startswith("ok: ")
    data = bytearray(SYSCALLS.read_bytes())
    largest = max((body.data for kind, _, body in chunks(bytes(data)) if kind == EVENTS), key=len)
    data[data.index(largest) + 9] ^= 1
    broken, sound = tmp_path / "broken.dtr", tmp_path / "sound.dtr"
    broken.write_bytes(data)
    assert "has 1 damaged event chunk at byte" in dttool("verify", broken, status=3).stdout
    dttool("repair", broken, "-o", sound)
    shown = info(dttool, sound)
    assert (shown["damage"], [loss["cause"] for loss in shown["losses"]]) == ([], ["damaged"])
    assert 0 < shown["events"] < info(dttool, SYSCALLS)["events"]
    assert (dtanalyze("--strict", *TRACE, sound, status=3).stdout
            == dtanalyze("--strict", *TRACE, broken, status=3).stdout)


def test_verify_takes_several_recordings_each_for_itself(dttool, tmp_path):
    alone = {path: dttool("verify", path).stdout for path in (SYSCALLS, PROFILE)}
    both = dttool("verify", SYSCALLS, PROFILE).stdout
    assert sorted(both.splitlines(True)) == sorted(f"{path}: {alone[path]}" for path in alone)

    (tmp_path / "whole.dtr").write_bytes(PROFILE.read_bytes())
    (tmp_path / "short.dtr").write_bytes(SYSCALLS.read_bytes()[:-30])
    said = dttool("verify", ".", status=3, cwd=tmp_path).stdout
    assert "./whole.dtr: ok" in said and "./short.dtr: damaged" in said
    (tmp_path / "other.dtr").write_text("This is a letter, and much too plain to be any capture.")
    result = dttool("verify", ".", status=1, cwd=tmp_path)
    assert result.stdout == said and "other.dtr" in result.stderr


@pytest.mark.parametrize("size", [30, 1000, -30])
def test_a_cut_file_fails_verification(size, dttool):
    result = dttool("verify", "-", input=SYSCALLS.read_bytes()[:size], status=3)
    assert "cut short" in result.stdout + result.stderr


@pytest.mark.parametrize("path", [SYSCALLS, PROFILE])
def test_a_copy_of_a_whole_capture_replays_alike(path, dttool, dtanalyze):
    copy = dttool("repair", path, "-o", "-").stdout_bytes
    assert dtanalyze("--strict", "-", input=copy).stdout == path.with_suffix(".out").read_text()


def test_cut_and_analysis_agree_on_an_event_at_the_edge(dttool, dtanalyze, tmp_path):
    events = dtanalyze(*TRACE, SYSCALLS).rows
    edge = f"{int(events[70][0]) - Capture(SYSCALLS).rounds[0]['start']}ns"
    for flag, wanted in ("--to", events[:70]), ("--from", events[70:]):
        half = dttool("cut", flag, edge, SYSCALLS, "-o", "-").stdout_bytes
        assert dtanalyze(*TRACE, "-", input=half).rows == wanted
        assert dtanalyze(*TRACE, flag, edge, SYSCALLS).rows == wanted


def test_cut_by_time_equals_analysis_of_that_time(dttool, dtanalyze, tmp_path):
    start = Capture(SYSCALLS).rounds[0]["start"]
    times = [int(row[0]) - start for row in dtanalyze(*TRACE, SYSCALLS).rows]
    span = ["--from", f"{times[10] - 1}ns", "--to", f"{times[500] + 1}ns"]
    dttool("cut", *span, SYSCALLS, "-o", tmp_path / "a.dtr")
    assert dtanalyze(*TRACE, tmp_path / "a.dtr").rows == dtanalyze(*TRACE, SYSCALLS).rows[10:501]
    shown = info(dttool, tmp_path / "a.dtr")
    assert shown["duration_ns"] == times[500] - times[10] + 2
    assert shown["cut"] == {"earlier": True, "later": True, "processes": []}
    assert "no part of" in dttool("cut", "--from", "1h", SYSCALLS, "-o", "-", status=1).stderr


def test_a_probe_that_was_cut_is_an_error_and_not_a_zero(dttool, dtanalyze, tmp_path):
    dttool("cut", "--probe", "mbind:", "--probe", "syscall::openat:entry", SYSCALLS, "-o",
           tmp_path / "a.dtr")
    counted = dtanalyze("-qn", "syscall:::entry { @[probefunc] = count(); }", tmp_path / "a.dtr")
    assert [row[0] for row in counted.rows] == ["openat", "mbind"]
    assert "may undercount" in counted.stderr
    dtanalyze("-n", "syscall::write:entry", tmp_path / "a.dtr", status=1)
    assert "matches no probe" in dttool("cut", "-n", "raed:", SYSCALLS, "-o", "-", status=1).stderr


def test_cut_by_process(dttool, dtanalyze):
    rows = dtanalyze(*TRACE, SYSCALLS).rows
    pid = next(row[2] for row in rows if row[3] == "cat")
    for option, value, kept in [("--pid", pid, [row for row in rows if row[2] == pid]),
                                ("--execname", "c*", [row for row in rows if row[3][0] == "c"]),
                                ("--tree", info(dttool, SYSCALLS)["target"], rows)]:
        result = dtanalyze(*TRACE, "-",
                           input=dttool("cut", option, value, SYSCALLS, "-o", "-").stdout_bytes)
        assert result.rows == kept
        assert "the capture was cut down to" in result.stderr


def test_an_input_is_never_written_over(dttool, tmp_path):
    (tmp_path / "a.dtr").write_bytes(SYSCALLS.read_bytes())
    os.link(tmp_path / "a.dtr", tmp_path / "hard")
    os.symlink("a.dtr", tmp_path / "soft")
    for source, output in [("a.dtr", "a.dtr"), ("a.dtr", "hard"), ("a.dtr", "soft"), (".", "a.dtr"),
                           (".", "soft"), (".", "new.dtr")]:
        assert "an input" in dttool("repair", source, "-o", output, "--force", status=1,
                                    cwd=tmp_path).stderr
    assert (tmp_path / "a.dtr").read_bytes() == SYSCALLS.read_bytes()


def test_an_output_appears_whole_or_not_at_all(dttool, tmp_path):
    output = tmp_path / "a.dtr"
    output.write_text("older")
    assert "--force" in dttool("repair", SYSCALLS, "-o", output, status=1).stderr
    full = dttool("repair", SYSCALLS, "-o", output, "--force", status=1,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)))
    assert "cannot write the capture" in full.stderr
    assert ([*tmp_path.iterdir()], output.read_text()) == ([output], "older")
    dttool("repair", SYSCALLS, "-o", output, "--force")
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command, source", [("repair", SYSCALLS), ("redact", PROFILE)])
def test_each_allocation_may_fail(command, source, release, workload, tmp_path):
    output, totals = tmp_path / "a.dtr", tmp_path / "totals"

    def attempt(which):
        output.unlink(missing_ok=True)
        faults = {"LD_PRELOAD": str(workload("failing")), "FAIL_REPORT": str(totals),
                  "FAIL_ALLOCATION": str(which)}
        return release("dttool")(command, source, "-o", output, status=None, env=faults)
    attempt(0)
    expected = sum(len(part["events"]) for part in Capture(output).rounds)
    count = int(totals.read_text().split()[0])
    for which in range(1, count + 1, 1 if os.environ.get("DT_THOROUGH") == "1" else 7):
        result = attempt(which)
        if result.status == 0:
            assert sum(len(part["events"]) for part in Capture(output).rounds) == expected, which
        else:
            assert "memory" in result.stderr, (which, result.stderr)
            assert [*tmp_path.iterdir()] == [totals]


def test_merge_joins_a_rotated_set(bpf, dtrec, dttool, dtanalyze, workload, tmp_path):
    calls = f"{workload('known_calls')} 1 1 50"
    dtrec("--tree", "-n", "syscall:::", "--rotate", "300ms", "-o", tmp_path / "set",
          "-c", f"sh -c '{calls}; sleep 1; {calls}'")
    files = sorted((tmp_path / "set").glob("*.dtr"), reverse=True)
    assert len(files) > 1
    dttool("merge", *files, files[0], "-o", tmp_path / "a.dtr")
    merged = dtanalyze("--strict", *TRACE, tmp_path / "a.dtr")
    assert merged.stdout == dtanalyze(*TRACE, tmp_path / "set").stdout


def test_merge_joins_recordings_of_one_boot(record, dttool, dtanalyze, workload, tmp_path):
    first = record("syscall:::", [workload("known_calls"), 1, 1, 50])
    second = record("syscall:::", [workload("known_calls"), 1, 2, 100])
    dttool("merge", second, first, "-o", tmp_path / "a.dtr")
    result = dtanalyze(*TRACE, tmp_path / "a.dtr")
    assert result.rows == dtanalyze(*TRACE, first).rows + dtanalyze(*TRACE, second).rows
    assert "merged from 2 recordings" in result.stderr
    assert len(info(dttool, tmp_path / "a.dtr")["probes"]) == len(info(dttool, first)["probes"])
    assert "share no clock" in dttool("merge", first, SYSCALLS, "-o", "-", status=1).stderr


def test_merge_interleaves_and_never_counts_twice(dttool, dtanalyze, tmp_path):
    for name in ("entry", "return"):
        dttool("cut", "--probe", name, SYSCALLS, "-o", tmp_path / name)
    dttool("merge", "entry", "return", "-o", "both", cwd=tmp_path)
    pairs = ["-qn", "syscall:::entry { self->t = timestamp; } "
             "syscall:::return /self->t/ { @[probefunc] = sum(timestamp - self->t); }"]
    for program in (TRACE, pairs):
        assert dtanalyze(*program, tmp_path / "both").stdout == dtanalyze(*program, SYSCALLS).stdout
    assert "would count twice" in dttool("merge", "entry", "both", "-o", "twice", cwd=tmp_path,
                                         status=1).stderr
    assert not (tmp_path / "twice").exists()
