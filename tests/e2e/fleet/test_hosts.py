"""One dtanalyze over many hosts."""

import json
import re
import shutil

import pytest

from harness.build import ROOT

GOLDEN = ROOT / "tests/format/golden"
LATENCY = """syscall::read:entry { self->t = timestamp; self->by[7] = timestamp; }
    syscall::read:return /self->t/ { @[hostname] = sum(timestamp - self->t);
        @by[hostname] = sum(timestamp - self->by[7]); self->t = 0; }"""
IN_ORDER = "tick-1h { }"
WAYS = pytest.mark.parametrize("way", ["", IN_ORDER], ids=["apart", "together"])


@WAYS
def test_thread_variables_stay_with_their_host(dtanalyze, fleet, way):
    result = dtanalyze("-qn", LATENCY + way, "--strict", fleet)
    assert result.rows == 2 * [
        [f"h{host:03}", str(sum(1000 + 10 * host + call % 7 for call in range(50 + host)))]
        for host in range(200)]


def test_both_ways_agree(dtanalyze, fleet, everything, answer):
    together = dtanalyze("--explain", "-qn", everything + IN_ORDER, fleet)
    assert "run together" in together.stderr
    assert together.stdout == answer
    assert answer.startswith(f"begin\n{250_000_000 + 199_000 + 2990 + 248 % 7}\n")
    assert "server`flush+0x8" in answer


@pytest.mark.parametrize("path", ["ordered", "columnar"])
def test_hostname_of_one_capture(dtanalyze, fleet, path):
    assert dtanalyze("--path", path, "-qn", "syscall:::entry { @[hostname] = count(); }",
                     fleet / "h007-0.dtr").rows == [["h007", "57"]]


def test_events_and_ticks_come_in_wall_clock_order(dtanalyze, make_hosts):
    result = dtanalyze("-qn", """BEGIN { t = timestamp; w = walltimestamp; }
        syscall::read:entry { printf("%s %d %d %d\\n", hostname, n++, timestamp - t,
            walltimestamp - w); }
        tick-1500us { printf("tick\\n"); } syscall::read:entry /n == 6/ { exit(4); }""",
                       make_hosts(3, 5), status=4)
    times = [(host, call * 10**6 + host * 1000) for call in (1, 2) for host in range(3)]
    lines = [[f"h00{host}", str(n), str(time), str(time)] for n, (host, time) in enumerate(times)]
    assert result.rows == [*lines[:3], ["tick"], *lines[3:]]


@WAYS
def test_window_may_miss_some_captures(dtanalyze, fleet, way):
    result = dtanalyze("-qn", "syscall:::entry { @ = count(); }" + way, "--strict", "--from",
                       "@1772334765.2", "--to", "@1772334765.21", fleet)
    assert result.rows == [[str(sum(200 <= call + 1 < 210 for host in range(200)
                                    for call in range(50 + host)))]]


@WAYS
def test_names_every_capture_that_falls_short(dtanalyze, make_hosts, way):
    hosts = make_hosts(4, 10, 17)
    (hosts / "h002-0.dtr").write_bytes((hosts / "h002-0.dtr").read_bytes()[:-9])
    (hosts / "h003-0.dtr").write_text("not a capture at all")
    words = "-qn", "syscall:::entry { @ = count(); }" + way, hosts, hosts / "gone.dtr"
    result = dtanalyze(*words)
    assert result.rows == [[str(10 + 11 + 12)]]
    assert "h001-0.dtr (h001): 17 events lost" in result.stderr
    for name in "h002-0.dtr", "h003-0.dtr", "gone.dtr":
        assert name in result.stderr
    dtanalyze("--strict", *words, status=3)


@WAYS
def test_names_the_capture_that_cannot_answer(dtanalyze, fleet, way):
    result = dtanalyze("-n", "syscall:::entry { @[stack()] = count(); }" + way, fleet, status=1)
    assert "h000-0.dtr (h000): this capture has no" in result.stderr
    assert result.stdout == ""


@WAYS
def test_says_of_each_what_one_analysis_would(dtanalyze, make_hosts, way):
    said = dtanalyze("-n", "syscall:::entry { @ = sum(arg7); }" + way, make_hosts(1, 3),
                     GOLDEN / "syscalls.dtr").stderr
    assert re.search(r"syscalls.dtr \(.*\): recorded with --tree", said)
    assert re.search(r"h000.*has no arg7, so it reads as 0", said)


@WAYS
def test_an_edited_copy_beside_its_original_is_named(dtanalyze, dttool, tmp_path, way):
    original = GOLDEN / "syscalls.dtr"
    words = "--strict", "-qn", "syscall::execve:entry { @ = count(); }" + way
    dttool("cut", "--from", "1ms", "--to", "9ms", original, "-o", tmp_path / "early.dtr")
    dttool("cut", "--from", "9ms", original, "-o", tmp_path / "late.dtr")
    said = dtanalyze(*words, original, tmp_path, status=3).stderr
    assert re.search("syscalls.dtr .* and .*early.dtr .* may count twice", said)
    assert re.search("syscalls.dtr .* and .*late.dtr .* may count twice", said)
    assert "twice" not in dtanalyze(*words, tmp_path, status=None).stderr


@WAYS
def test_formats(dtanalyze, make_hosts, way):
    hosts = make_hosts(2, 3)
    words = "-qn", "syscall:::entry { @[hostname] = count(); }" + way, hosts, "--format"
    assert dtanalyze(*words, "folded").rows == [["h000", "3"], ["h001", "4"]]
    lines = dtanalyze(*words, "json").stdout.splitlines()
    assert "h001" in str([json.loads(line) for line in lines])


def test_a_timeline_pairs_calls_within_their_host(dtanalyze, make_hosts):
    text = dtanalyze("-n", "syscall:::", "--format", "perfetto", make_hosts(3, 4)).stdout
    events = json.loads(text)["traceEvents"]
    names = {each["pid"]: each["args"]["name"] for each in events if each["name"] == "thread_name"}
    calls = [(names[each["pid"]].split("(")[1], round(each["dur"] * 1000))
             for each in events if each["ph"] != "M"]
    assert sorted(calls) == [(f"h00{host}, pid 1000)", 1000 + 10 * host + call)
                             for host in range(3) for call in range(4 + host)]


def test_flow_is_indented_within_a_host(dtanalyze, make_hosts):
    lines = dtanalyze("-Fn", "syscall:::", make_hosts(3, 4)).stdout.splitlines()[1:]
    assert {line.rstrip() for line in lines if line} == {"  0  => read", "  0  <= read"}


def test_lists_recordings(dtanalyze, fleet, tmp_path):
    shutil.copy(fleet / "h001-0.dtr", tmp_path / "a\tb.dtr")
    lines = dtanalyze("--recordings", tmp_path, fleet / "h000-0.dtr", fleet / "h000-1.dtr").rows
    assert [line[1] for line in lines] == ["h001", "h000", "h000"]
    assert lines[0][0] != lines[1][0] == lines[2][0]
    assert lines[0][2].endswith("a\\x09b.dtr")
