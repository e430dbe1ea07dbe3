"""--partial and --merge."""

import random
from pathlib import Path

import pytest
import xxhash

COUNT = "syscall:::entry { @[execname] = count(); }"
GOLDEN = Path(__file__).with_name("version-1.dtp")
GOLDEN_PROGRAM = """syscall:::entry { @c[hostname] = count(); @s[ustack(1)] = max(arg0);
    @p = percentile(arg0, 50); @d = stddev(arg0); }"""


@pytest.fixture
def partial(dtanalyze, tmp_path):
    def make(program, *words):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.dtp"
        assert dtanalyze("-n", program, "--partial", path, *words).stdout == ""
        return path
    return make


def sealed(body):
    return bytes(body) + xxhash.xxh3_64_intdigest(bytes(body)).to_bytes(8, "little")


def test_any_order_and_grouping(dtanalyze, partial, fleet, everything, answer):
    chance = random.Random(9)
    hosts = chance.sample(range(200), 200)
    parts = [partial(everything, *(path for host in hosts[first::7]
                                   for path in fleet.glob(f"h{host:03}-*"))) for first in range(7)]
    while len(parts) > 1:
        assert dtanalyze("-qn", everything, "--strict", "--merge", *parts).stdout == answer
        chance.shuffle(parts)
        parts = [*parts[3:], partial(everything, "--merge", *parts[:3])]
    assert dtanalyze("-qn", everything, "--merge", *parts).stdout == answer


def test_size_follows_the_result(partial, make_hosts):
    few, many = (partial(COUNT, make_hosts(2, calls)).stat().st_size for calls in (100, 100_000))
    assert many < few + 32


def test_first_version_stays_readable(dtanalyze):
    assert dtanalyze("-qn", GOLDEN_PROGRAM, "--merge", GOLDEN).rows == [
        ["h000", "6"], ["h001", "7"], ["server`parse+0x8"], ["-17"], ["server`flush+0x8"], ["-15"],
        ["server`load+0x8"], ["-15"], ["server`serve+0x8"], ["-14"], ["-17"], ["3"]]


@pytest.mark.parametrize("program, reason", [
    ("syscall::read:entry { n++; }", "syscall::read:entry stores to a global"),
    ("syscall:::entry { a[pid] = 1; }", "an array that all hosts share"),
    ('syscall:::entry { a[hostname] = 1; } END { trace(a["h001"]); }', "all hosts share"),
    ('syscall:::entry { printf("x"); }', "takes an action"),
    ("syscall:::entry { exit(0); }", "takes an action"),
    ("syscall:::entry", "prints a line for each event"),
    ("syscall:::entry { @ = sum(rand()); }", "keeps state"),
    ("syscall:::entry { @ = count(); } tick-1s { printa(@); }", "tick-1s fires between"),
    ("BEGIN { t = timestamp; } syscall:::entry { @ = max(timestamp - t); }", "BEGIN may set"),
])
def test_refuses_what_depends_on_order(dtanalyze, fleet, tmp_path, program, reason):
    result = dtanalyze("-n", program, "--partial", tmp_path / "p", fleet / "h001-0.dtr", status=1)
    assert "depends on order across captures" in result.stderr and reason in result.stderr
    assert not (tmp_path / "p").exists()


def test_refuses_twice_and_another_program(dtanalyze, partial, fleet):
    one, two = partial(COUNT, fleet / "h001-0.dtr"), partial(COUNT, fleet / "h002-0.dtr")
    for again in one, partial(COUNT, "--merge", one, two):
        result = dtanalyze("-n", COUNT, "--merge", one, again, status=1)
        assert "h001-0.dtr (h001) would be counted twice" in result.stderr
    for other in ["-n", COUNT.replace("entry", "return")], ["-n", COUNT, "--to", "1s"]:
        assert "another program" in dtanalyze(*other, "--merge", one, status=1).stderr


def test_rotated_files_stay_together_for_state(dtanalyze, partial, fleet):
    def merge(program, status):
        halves = [partial(program, path) for path in fleet.glob("h010-*")]
        return dtanalyze("-qn", program, "--strict", "--merge", *halves, status=status)
    assert merge(COUNT, 0).rows == [["web", "60"]]
    assert "files of one recording" in merge(COUNT + "syscall::: { self->n++; }", 1).stderr


def test_replaces_only_an_earlier_partial(dtanalyze, partial, fleet, tmp_path):
    one, two = partial(COUNT, fleet / "h001-0.dtr"), partial(COUNT, fleet / "h002-0.dtr")
    (tmp_path / "notes").write_text("mine")
    dtanalyze("-n", COUNT, "--partial", tmp_path / "notes", fleet / "h001-0.dtr", status=2)
    dtanalyze("-n", COUNT, "--merge", "--partial", one, two, status=2)
    dtanalyze("-n", COUNT, "--partial", two, fleet / "h003-0.dtr")
    assert dtanalyze("-qn", COUNT, "--merge", one, two).rows == [["web", "51"], ["db", "53"]]


def test_notes_survive_merges(dtanalyze, partial, make_hosts):
    hosts = make_hosts(3, 10, 17)
    parts = [partial(COUNT, hosts / name) for name in ("h001-0.dtr", "gone.dtr", "h002-0.dtr")]
    merged = partial(COUNT, "--merge", *parts)
    result = dtanalyze("-qn", COUNT, "--strict", "--merge", merged, status=3)
    assert result.rows == [["web", "23"]]
    assert "h001-0.dtr (h001): 17 events lost" in result.stderr
    assert "left out" in result.stderr and "gone.dtr" in result.stderr


def test_bad_partials(dtanalyze, partial, fleet, everything, tmp_path):
    good, bad = partial(everything, fleet / "h001-0.dtr").read_bytes(), tmp_path / "bad.dtp"

    def merge(contents, status):
        bad.write_bytes(contents)
        return dtanalyze("-qn", everything, "--merge", bad, status=status).stderr
    assert "bad.dtp: it is damaged" in merge(good[:-1], 1)
    assert "not a partial" in merge((fleet / "h001-0.dtr").read_bytes(), 1)
    assert "newer dtanalyze" in merge(sealed(good[:8] + b"\2" + good[9:-8]), 1)
    chance, refusals = random.Random(9), 0
    for _ in range(40):
        body = bytearray(good[:-8])
        body[chance.randrange(30, len(body))] = chance.choice([0, 1, 2, 3, 127, 255])
        refusals += "bad.dtp" in merge(sealed(body), None)
    assert refusals > 3


def test_a_partial_does_not_pass_for_a_capture(dtanalyze):
    result = dtanalyze("-n", GOLDEN_PROGRAM, GOLDEN, status=2)
    assert "is a partial, not a capture: give --merge" in result.stderr
    [[identity, *_]] = dtanalyze("--recordings", GOLDEN).rows
    assert identity == "-"
