"""dtanalyze --diff."""

import re
from xml.etree import ElementTree

import pytest

from harness.build import ROOT
from harness.process import run

STACKS = "syscall::getppid:entry { @[ustack()] = count(); }"
NAMES = "syscall::getppid:entry { @[execname] = count(); @most[execname] = max(7); }"


@pytest.fixture(scope="module")
def captures(record, workload, tmp_path_factory):
    """Two builds of one program, in which every offset differs."""
    rebuilt = tmp_path_factory.mktemp("rebuilt") / "aliases"
    run("cc", "-O0", "-o", rebuilt, ROOT / "tests/workloads/aliases.c")
    return (record(STACKS, [workload("aliases"), "gone", "kept"]),
            record(STACKS, [rebuilt, "fresh", "kept", "kept"]))


def test_table(dtanalyze, captures):
    heading = ["BEFORE", "AFTER", "CHANGE", "%", "KEY"]
    assert dtanalyze("-n", NAMES, "--no-scale", "--diff", *captures).rows == [
        ["@:", "count()"], heading, ["0", "1", "+1", "new", "fresh"],
        ["1", "0", "-1", "gone", "gone"], ["2", "5", "+3", "+150.0%", "kept"],
        ["@most:", "max()"], heading, ["7", "7", "+0", "+0.0%", "kept"],
        ["-", "7", "-", "new", "fresh"], ["7", "-", "-", "gone", "gone"]]


def test_buckets(dtanalyze, captures):
    rows = dtanalyze("-n", "syscall::getppid:entry { @ = quantize(strlen(execname) * 2 - 2); }",
                     "--no-scale", "--diff", *captures).rows
    assert [row[:3] + row[4:] for row in rows[2:]] == [
        ["3", "6", "+3"], ["3", "5", "+2", "4", "to", "7"], ["0", "1", "+1", "8", "to", "15"]]


def test_frames_match_by_name_across_builds(dtanalyze, captures):
    old, new = (re.findall(r"outer\+\w+", dtanalyze(capture).stdout) for capture in captures)
    assert old != new
    [line] = dtanalyze("--format", "folded", "--no-scale", "--diff", *captures).stdout.splitlines()
    assert re.search(r"aliases`main;aliases`outer;aliases`inner;\S+ 3 6$", line)


def test_flame_graph_colors_growth_and_shows_what_vanished(dtanalyze, captures):
    svg = dtanalyze("-n", NAMES, "--format", "flamegraph", "--no-scale", "--diff", *captures).stdout
    frames = {box[0].text: box[1].get("fill") for box in ElementTree.fromstring(svg).find("{*}g")}
    assert frames["kept\n2 before, 5 after, +150.0%"].startswith("hsl(4,")
    assert frames["gone\n1 before, 0 after, -100.0%"].startswith("hsl(214,")


def test_allows_for_duration_and_sample_rate(dtanalyze, record):
    def sample(rate, seconds):
        return record(f"profile-{rate} {{ @ = count(); }}", "sha256sum /dev/zero", "-d", seconds)

    def duration(capture):
        program = "BEGIN { t = timestamp; } END { trace(timestamp - t); }"
        return int(dtanalyze("-qn", program, capture).stdout)

    old, new = sample(499, "400ms"), sample(997, "600ms")
    counts = [int(dtanalyze(capture).stdout) for capture in (old, new)]
    result = dtanalyze("--diff", old, new)
    before, after = map(int, result.rows[2][:2])
    assert after == counts[1] and counts[0] > 0
    assert before == pytest.approx(counts[0] * 997 / 499 * duration(new) / duration(old), abs=1)
    assert "from 499 to 997 Hz" in result.stderr and "differ" not in result.stderr


def test_warns_where_recordings_differ(dtanalyze, record, workload, captures):
    filtered = record('syscall::getppid:entry /execname == "a"/ {} syscall::getppid:return {}',
                      [workload("aliases"), "a", "b"])
    result = dtanalyze("-n", "syscall::getppid: { @ = count(); }", "--diff", filtered, captures[1])
    assert "the filters differ" in result.stderr
    assert f"only {filtered} has 1 of them" in result.stderr
    assert f"{filtered}: results may undercount" in result.stderr
    dtanalyze("-n", NAMES, "--strict", "--diff", filtered, captures[1], status=3)
    dtanalyze("-n", NAMES, "--strict", "--diff", *captures)
    assert f"{filtered}: " in dtanalyze("-n", STACKS, "--diff", filtered, captures[1],
                                        status=1).stderr
