"""The facts that samples/blackbox.d takes about waits, peers and crashes."""

import subprocess
import time
from pathlib import Path

import pytest

from harness import incidents

BLACKBOX = Path(__file__).parents[2] / "samples/blackbox.d"


@pytest.fixture(scope="module")
def recording(bpf, dtrec, workload, tmp_path_factory):
    folder = tmp_path_factory.mktemp("incidents")
    result = dtrec("--tree", "-s", BLACKBOX, "-c", workload("incidents"), "-o", folder / "a.dtr",
                   cwd=folder)
    return folder / "a.dtr", result.rows[0]


@pytest.mark.parametrize("check", incidents.CHECKS)
def test_known_answers(dtanalyze, recording, check):
    capture, ports = recording
    check(lambda program: dtanalyze("-qn", program, capture).rows, ports)


def test_a_wait_for_many_descriptors_names_its_connection(record, dtanalyze, workload):
    """A thread that is held up just before it sleeps may not wait long. Then it runs again."""
    for _ in range(3):
        capture = record("sched:::long-wait", [workload("watches")])
        rows = incidents.watched_waits(lambda program: dtanalyze("-qn", program, capture).rows)
        if len(rows) >= len(incidents.WATCHED):
            break
    incidents.check_watched_connections(rows)


def test_redaction_hides_peers_and_last_words(dttool, dtanalyze, recording, tmp_path):
    program = """sched:::long-wait { printf("%s\\n", args[2]->fi_remote); }
                 syscall::write:entry /arg0 == 2/ { printf("%s\\n", copyinstr(arg1, arg2)); }"""
    dttool("redact", recording[0], "-o", tmp_path / "r.dtr")
    before, after = (dtanalyze("-qn", program, each).stdout
                     for each in (recording[0], tmp_path / "r.dtr"))
    for secret in ("127.0.0.1", "incident", "trouble"):
        assert secret in before and secret not in after


def test_redaction_hides_copied_socket_addresses(dttool, dtanalyze, recording, tmp_path):
    program = """syscall::connect:entry /arg2 == sizeof(struct sockaddr_in)/ {
        printf("%x\\n", *(uint32_t *)copyin(arg1 + 4, 4)); }"""
    dttool("redact", recording[0], "-o", tmp_path / "r.dtr")
    assert dtanalyze("-qn", program, recording[0]).rows == [["100007f"]]
    assert "100007f" not in dtanalyze("-qn", program, tmp_path / "r.dtr").stdout


@pytest.mark.parametrize("view", ["--strace", "--pstree"])
def test_the_views_have_all_that_they_need(dtanalyze, recording, view):
    assert dtanalyze("--strict", view, recording[0]).stderr == ""


def test_the_threshold_is_an_option(record, dtanalyze):
    program = 'sched:::long-wait /args[1]->cs_call == "clock_nanosleep"/ { @ = count(); }'
    assert dtanalyze("-q", record(program, "sleep 0.1")).rows == [["1"]]
    assert dtanalyze("-q", record(program, "sleep 0.1", "-x", "longwait=60s")).rows == []


def test_a_sleep_that_began_before_the_recording_has_its_length(bpf, dtrec, dtanalyze, tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as cat:
        start = time.monotonic()
        cat.stdin.write(b"x")
        cat.stdout.read(1)
        time.sleep(1)
        wake = f"sh -c 'echo > /proc/{cat.pid}/fd/0; head -c 1 /proc/{cat.pid}/fd/1'"
        program = 'sched:::long-wait /execname == "cat"/ { printf("%d\\n", arg0); exit(0); }'
        dtrec("--tree", "-qn", program, "-p", str(cat.pid), "-c", wake, "-d", "30s",
              "-o", tmp_path / "a.dtr")
        elapsed = time.monotonic() - start
    assert 0.9 < int(dtanalyze(tmp_path / "a.dtr").rows[0][0]) / 1e9 < elapsed
