"""Captures from strangers, from later releases and from very large machines."""

import filecmp
import json
import resource

import pytest

from bench.measure import timed
from format.crafting import (START, Crafted, block, constant, events, packed_block, probe, record,
                             sized, thread, varints)
from format.plain_reader import EVENTS, PROBES, ROUND
from harness.process import run

MB = 10**6
COUNT = ["-qn", "syscall:::entry { @ = count(); }"]


def with_definitions(body):
    crafted = Crafted().usual_round()
    return crafted.round([events(0, crafted.time, 5)], body)


def huge_declared_body():
    return Crafted().usual_round().chunk(ROUND, b"", body_size=2**32 - 1)


def huge_declared_block():
    return with_definitions(varints(2**40) + sized(b"x" * 100))


def huge_declared_list():
    return with_definitions(block(record(3, varints(2**60))))


def huge_declared_count():
    return Crafted().usual_round().round([events(0, START + 10**8, 2**26, padded=False)])


def bomb_of_bytes():
    return with_definitions(packed_block(bytes(2**28)))


def bomb_that_lies_about_its_size():
    frame = packed_block(bytes(2**28))[len(varints(2**28)):]
    return with_definitions(varints(2**20) + frame)


def bomb_of_definitions():
    return with_definitions(packed_block(record(1, b"") * 10**7) + bytes(10**5))


def bomb_of_events():
    crafted = Crafted().usual_round()
    for _ in range(3000):
        crafted.round([events(0, crafted.time, 10**6, padded=False)])
    return crafted


def endless_nesting():
    crafted = Crafted().usual_round()
    return crafted.round([events(0, crafted.time, 5, varints(6, 1) * 100)])


def undefined_thread():
    crafted = Crafted().usual_round()
    return crafted.round([events(0, crafted.time, 5, constant(2) + constant(7))])


def undefined_function():
    return with_definitions(block(record(3, varints(0, 0, 1, 0, 1, 1))))


def call_outside_its_stack():
    return with_definitions(block(record(3, varints(0, 0, 1, 1, 0, 1))))


def nothing_but_magic():
    crafted = Crafted().usual_round()
    crafted.data += b"\x89DTR" * MB
    return crafted


HOSTILE = [huge_declared_body, huge_declared_block, huge_declared_list, huge_declared_count,
           bomb_of_bytes, bomb_that_lies_about_its_size, bomb_of_definitions, bomb_of_events,
           endless_nesting, undefined_thread, undefined_function, call_outside_its_stack,
           nothing_but_magic]


def two_seconds_and_256_mb():
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MB, 256 * MB))


@pytest.mark.parametrize("make", HOSTILE)
def test_a_hostile_capture_is_cheap_to_refuse(make, release, dttool, tmp_path):
    path = make().save(tmp_path / "hostile.dtr")
    limits = {"preexec_fn": two_seconds_and_256_mb}
    verified = release("dttool")("verify", path, status=3, **limits)
    assert "damaged: 5 events can be read" in verified.stdout
    by_pid = "syscall:::entry { @[pid] = count(); }"
    analyzed = release("dtanalyze")("--strict", "-qn", by_pid, path, status=None, **limits)
    assert analyzed.status in (1, 3) and "memory" not in analyzed.stderr
    assert "wrote 5 events" in dttool("repair", path, "-o", tmp_path / "sound.dtr").stderr


@pytest.mark.parametrize("program", [
    '#pragma D option destructive\nBEGIN { system("touch ran"); exit(0); }',
    '#pragma D option destructive\nBEGIN { freopen("ran"); printf("x"); exit(0); }',
    '#!/usr/sbin/dtrace -Cs\n#include "private.h"\nBEGIN { trace(PRIVATE); exit(0); }',
])
def test_an_embedded_program_touches_no_file(program, dtanalyze, tmp_path):
    (tmp_path / "private.h").write_text("#define PRIVATE 271828\n")
    path = Crafted(program.encode()).usual_round().save(tmp_path / "a.dtr")
    result = dtanalyze(path, cwd=tmp_path, status=None)
    assert not (tmp_path / "ran").exists()
    assert "271828" not in result.stdout + result.stderr


def test_terminal_escapes_stay_text(dttool, tmp_path):
    evil = b"\x1b]0;owned\x07\x1b[2J\r\xc2\x9b\xff"
    crafted = Crafted(evil, text=evil, probes=probe(evil)).usual_round(evil)
    path = crafted.save(tmp_path / "a.dtr", evil)
    text, as_json = dttool("info", path), dttool("info", "--json", path)
    assert r"\033[2J" in text.stdout
    assert json.loads(as_json.stdout_bytes)["host"].startswith("\x1b]0;owned")
    for output in (text.stdout_bytes, as_json.stdout_bytes):
        assert output.decode().replace("\n", "").isprintable()


def test_what_a_later_release_may_add_is_skipped(dtanalyze, dttool, tmp_path):
    crafted = Crafted().chunk(77, b"new", b"kind")
    grown_blob = record(2, sized(b"text") + varints(0, 1, 2, 3))
    summary, body = events(0, START, 5)
    crafted.round([(summary + b"more", body + b"more")], more=b"more",
                  definitions=block(record(50, b"new", required=False) + grown_blob + thread(1)))
    path = crafted.save(tmp_path / "a.dtr")
    assert dtanalyze("--strict", *COUNT, path).rows == [["5"]]
    dttool("verify", path)


@pytest.mark.parametrize("add", [
    lambda crafted: crafted.chunk(77, b"", required=1),
    lambda crafted: crafted.round([], block(record(50, b"new"))),
    lambda crafted: crafted.chunk(ROUND, varints(crafted.time, 9, 0, 1, 44, 0))
    .chunk(EVENTS, b"", required=4),
])
def test_what_a_later_release_requires_is_refused(add, dttool, tmp_path):
    path = add(Crafted().usual_round()).save(tmp_path / "a.dtr")
    assert "uses a feature that release" in dttool("verify", path, status=1).stderr


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """128 CPUs, most of them idle. Rounds are full, and their weight moves from CPU to CPU."""
    crafted, total = Crafted(cpus=128), 0
    for turn in range(48):
        busy = sorted((5 * turn + 3 * i) % 128 for i in range([1, 2, 40][turn % 3]))
        count = 8 * 2**20 // 24 // len(busy)
        crafted.round([events(cpu, crafted.time, count, constant(1 + cpu) + constant(7))
                       for cpu in busy],
                      b"" if turn else block(b"".join(map(thread, range(1, 129)))))
        total += count * len(busy)
    return crafted.save(tmp_path_factory.mktemp("wide") / "wide.dtr"), total


@pytest.mark.parametrize("path", ["ordered", "auto"])
def test_memory_is_flat_with_128_cpus(path, wide, release):
    capture, total = wide
    usage = timed(release("dtanalyze").path, "--path", path, "--threads", 2, "-qn",
                  "syscall:::entry /timestamp/ { @[arg0] = count(); }", capture)
    assert usage.result.rows == [["7", str(total)]]
    assert usage.peak_bytes < 64 * MB


@pytest.mark.parametrize("clause", [
    "{ @[arg0] = max(timestamp); }",
    "{ self->t += timestamp; @ = max(self->t); }",
    '/timestamp % 4 == 0/ { printf("%40d\\n", timestamp + arg0); }',
])
def test_memory_is_bounded_with_16_threads(clause, wide, release, tmp_path):
    def ask(threads):
        return timed(release("dtanalyze").path, "--path", "columnar", "--threads", threads,
                     "--to", "2.4s", "-o", tmp_path / str(threads),
                     "-qn", f"syscall:::entry {clause}", wide[0])
    ask(1)
    assert ask(16).peak_bytes < 64 * MB
    assert filecmp.cmp(tmp_path / "1", tmp_path / "16", shallow=False)


@pytest.mark.parametrize("order, gaps", [
    (constant(1), constant(10**4)),  # a group that is not there
    (constant(0), constant(1)),  # the events end before the edge, though the summary goes on
    (constant(0), constant(2**63)),  # a sum that wraps
])
def test_times_that_belie_their_summary_fail_at_an_edge(order, gaps, dtanalyze, tmp_path):
    def capture(columns):
        body = block(columns + constant(1) + constant(7)) + varints(0) + bytes(200)
        chunk = varints(0, START, 5 * 10**7, 1, 0, 5000), body
        return Crafted().round([chunk], block(thread(1))).save(tmp_path / "a.dtr")
    window = ["--path", "columnar", "--from", "20ms", "--to", "30ms", *COUNT]
    assert dtanalyze(*window, capture(constant(0) + constant(10**4))).rows == [["1000"]]
    assert "malformed event chunk" in dtanalyze(*window, capture(order + gaps), status=1).stderr


def test_probes_with_the_same_clauses_keep_their_own_fields(dtanalyze, tmp_path):
    def described(function, field):
        names = b"".join(map(sized, [b"", b"", b"syscall", b"", function, b"entry"]))
        return record(7, varints(10, START) + names + varints(1)
                      + sized(sized(b"int") + varints(field)) + varints(2) + sized(sized(b"x")) * 2)
    crafted = Crafted(probes=described(b"read", 0))
    crafted.chunk(PROBES, varints(1, 1), block(described(b"write", 1)))
    columns = constant(1) + constant(7) + constant(9)
    first, body = events(0, START, 5, columns)
    crafted.round([(first, body), (varints(1, START, 5, 1, 1, 5), body)], block(thread(1)))
    result = dtanalyze("--path", "columnar", "-qn", "syscall::: { @[probefunc] = max(arg0); }",
                       crafted.save(tmp_path / "a.dtr"))
    assert result.rows == [["read", "7"], ["write", "9"]]


def test_a_fact_is_missed_at_the_one_probe_that_reads_it(dtanalyze, tmp_path):
    crafted = Crafted().chunk(PROBES, varints(1, 1), block(probe(b"write")))
    path = crafted.usual_round().save(tmp_path / "a.dtr")
    program = 'syscall::: /probefunc == "%s"/ { @[ustack()] = count(); }'
    assert dtanalyze("-qn", program % "close", path).rows == []
    refused = dtanalyze("-qn", program % "write", path, status=1)
    assert "no user stacks for syscall:vmlinux:write:entry" in refused.stderr


def test_the_memory_of_a_copy_is_flat(wide, release, tmp_path):
    capture, total = wide
    usage = timed(release("dttool").path, "repair", capture, "-o", tmp_path / "copy.dtr")
    assert f"wrote {total} events" in usage.result.stderr
    assert usage.peak_bytes < 64 * MB


@pytest.mark.parametrize("step", [0, 5 * 10**9])
def test_a_cut_of_a_pipe_says_if_the_wall_clock_stepped(dttool, tmp_path, step):
    crafted = Crafted().usual_round()
    crafted.round([events(0, crafted.time, 5)], wall_step=step).save(tmp_path / "a.dtr")
    said = run("sh", "-c", f"cat a.dtr | {dttool.path} cut --to 00:00:07 - -o b.dtr",
               cwd=tmp_path).stderr
    assert ("the cut may be 5 s off" in said) == (step > 0)


FIRST_PROBES = probe() + b"".join(
    record(7, varints(11, START) + b"".join(map(sized, [b"", b"", b"sched", b"vmlinux", b"", name]))
           + varints(0, 0)) for name in (b"off-cpu", b"on-cpu", b"wakeup"))


def add_late_probes(crafted):
    crafted.chunk(PROBES, varints(4, 100), block(probe(b"write") * 100))
    return crafted.round([events(0, crafted.time, 5, number=103)])


@pytest.mark.parametrize("flags, count", [
    (["--path", "ordered", *COUNT], 10), (["--path", "columnar", *COUNT], 10),
    (["--summary"], None), (["--timeline"], None)])
def test_late_probes_that_the_last_segment_omits_are_damage(flags, count, dtanalyze, tmp_path):
    crafted = add_late_probes(Crafted(probes=FIRST_PROBES, probe_count=4).usual_round())
    crafted.segment(FIRST_PROBES, 4).usual_round()
    result = dtanalyze(*flags, crafted.save(tmp_path / "a.dtr", indexed=True))
    assert "is damaged at byte" in result.stdout + result.stderr
    assert not count or result.rows == [[str(count)]]


@pytest.mark.parametrize("path", ["ordered", "columnar"])
def test_a_snapshot_that_is_cut_short_hides_no_probe_of_another(path, dtanalyze, tmp_path):
    crafted = Crafted(probes=FIRST_PROBES, probe_count=4).usual_round()
    crafted.segment(FIRST_PROBES, 4).usual_round()
    (tmp_path / "b.dtr").write_bytes(crafted.data[crafted.start:])
    add_late_probes(crafted).save(tmp_path / "a.dtr", indexed=True)
    result = dtanalyze("--path", path, "-qn", "syscall::: { @[probefunc] = count(); }", tmp_path)
    assert result.rows == [["write", "5"], ["read", "10"]]


def test_a_fault_that_an_older_filter_did_not_allow_for_is_noted(dtanalyze, tmp_path):
    """That recorder cleared the mark after printing a string that may be NULL."""
    def notes(wanted, *flags, status):
        program = b"""read:entry /arg0 == 7/ { self->s = strstr(execname, "%s"); }
            read:entry /arg0 == 7/ { this->x = 1 / (arg0 - 7); }
            read:entry /arg0 == 7/ { self->t = 1; trace(self->s); self->t = 0; }
            read:entry /self->t/ { @ = count(); }""" % wanted
        probes = probe(keeps=b"arg0 == 7 || self->t",
                       marks=b"self->t = (arg0 != 7 && arg0 == 7) || (self->t && arg0 != 7);")
        capture = Crafted(program, probes=probes).usual_round().save(tmp_path / "old.dtr")
        return dtanalyze("--strict", "-q", *flags, capture, status=status).stderr

    note = "may undercount: the filter /arg0 == 7 || self->t/ was on syscall:vmlinux:read:entry"
    assert note in notes(b"absent", status=3)
    assert note in notes(b"absent", "--from", "50ms", status=3)
    assert "divide-by-zero" in notes(b"craft", status=0)
