"""Captures from strangers, from later releases and from very large machines."""

import json
import resource

import pytest

from bench.measure import timed
from format.crafting import (START, Crafted, block, constant, events, packed_block, probe, record,
                             sized, thread, varints)
from format.plain_reader import EVENTS, ROUND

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


def nothing_but_magic():
    crafted = Crafted().usual_round()
    crafted.data += b"\x89DTR" * MB
    return crafted


HOSTILE = [huge_declared_body, huge_declared_block, huge_declared_list, huge_declared_count,
           bomb_of_bytes, bomb_that_lies_about_its_size, bomb_of_definitions, bomb_of_events,
           endless_nesting, undefined_thread, nothing_but_magic]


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


def test_so_is_the_memory_of_a_copy(wide, release, tmp_path):
    capture, total = wide
    usage = timed(release("dttool").path, "repair", capture, "-o", tmp_path / "copy.dtr")
    assert f"wrote {total} events" in usage.result.stderr
    assert usage.peak_bytes < 64 * MB
