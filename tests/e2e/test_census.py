"""The census provider, over a process that hung before the recording began."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.process import wait_until


def is_asleep(pid):
    return all("\nState:\tS" in (task / "status").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())


@pytest.fixture
def hang(bpf, workload, tmp_path):
    @contextmanager
    def start(*arguments):
        with subprocess.Popen([workload("hung"), *arguments], cwd=tmp_path,
                              stdout=subprocess.PIPE) as process:
            try:
                process.stdout.readline()
                wait_until(lambda: is_asleep(process.pid), "every thread to block")
                yield process.pid
            finally:
                process.kill()
    return start


def switches(pid):
    return [line for task in sorted(Path(f"/proc/{pid}/task").iterdir())
            for line in (task / "status").read_text().splitlines() if "ctxt_switches" in line]


def test_each_thread_in_scope_is_described_and_none_is_woken(hang, dtrec, dtanalyze, tmp_path):
    program = """census::: {
        printf("%s %s %c %s [%s] %s %d %d %d\\n", probename, execname, args[0]->cs_sname,
            args[0]->cs_call, args[0]->cs_path, args[1]->fi_name, args[0]->cs_nfds,
            args[0]->cs_rss / 1024, args[0]->cs_waited); }"""
    started = time.monotonic_ns()
    with hang() as pid:
        time.sleep(0.3)
        before = switches(pid)
        dtrec("--tree", "-p", pid, "-d", "100ms", "-qn", program, "-o", tmp_path / "c.dtr")
        assert switches(pid) == before
        descriptors = len(os.listdir(f"/proc/{pid}/fd")) + 1  # open() has reserved one
        resident = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4
    rows = dtanalyze("--strict", tmp_path / "c.dtr").rows
    assert [row[:7] for row in rows] == [
        [why, *thread, str(descriptors)] for why in ("opening", "closing")
        for thread in (["hung", "S", "flock", "[]", "lock"],
                       ["opener", "S", "openat", "[fifo]", "<none>"])]
    for row in rows:
        assert abs(int(row[7]) - resident) <= 256 * os.cpu_count() + 512
        assert 0.25e9 < int(row[8]) < time.monotonic_ns() - started + 0.02e9


def test_stuck_shows_the_call_the_file_and_both_stacks(hang, dtrec, dtanalyze, tmp_path):
    with hang() as pid:
        dtrec("--tree", "-p", pid, "-d", "10ms", "-s", "stuck", "-o", tmp_path / "c.dtr")
    first, second = dtanalyze("--strict", tmp_path / "c.dtr").stdout.split("\nopener ")
    assert f"hung {pid}/{pid} is in flock on {tmp_path}/lock" in first
    assert "`lock_again" in first and "`_start" in first and "`locks_lock_inode_wait" in first
    assert "is in openat on fifo" in second and "`await_writer" in second


def test_a_census_larger_than_the_rings_loses_nothing(hang, dtrec, dtanalyze, tmp_path):
    with hang("600") as pid:
        dtrec("--tree", "-p", pid, "-d", "100ms", "-b", "256k", "-o", tmp_path / "c.dtr",
              "-qn", "census:::closing { @ = count(); this->stack = ustack(); }")
    assert dtanalyze("--strict", tmp_path / "c.dtr").rows == [["602"]]


@pytest.mark.parametrize("flag, why", [("--rotate", "rotation"), ("--last", "window")])
def test_each_file_and_window_has_a_census(hang, dtrec, dtanalyze, tmp_path, flag, why):
    directory = tmp_path / "set"
    with hang() as pid, dtrec.start(
            "--tree", "-p", pid, flag, "1m", "--live", "-o", f"{directory}/",
            "-qn", 'census::: /tid == pid/ { printf("%s\\n", probename); }') as recorder:
        recorder.wait_for("opening")
        recorder.signal(signal.SIGUSR1)
        recorder.wait_for(why)
        wait_until(lambda: list(directory.glob("000001-*.dtr")), "the first file")
        recorder.signal(signal.SIGINT)
        recorder.finish()
    first, last = [dtanalyze(path).stdout.split() for path in sorted(directory.glob("*.dtr"))]
    assert first[:2] == (["opening", why] if flag == "--last" else ["opening"])
    assert why in last and last[-1] == "closing"


def test_capture_ends_when_its_probes_stop(bpf, dtrec, dtanalyze, tmp_path):
    """The reader stalls until long after the duration, while the workload runs on."""
    work = "import os\nwhile True: os.access(os.urandom(200).hex(), 0)"
    (tmp_path / "work.py").write_text(work)
    subprocess.run(f"{dtrec.path} --tree -d 400ms -n syscall::access:entry -o - "
                   "-c '/usr/bin/python3 -IS work.py' | (sleep 3; cat) > c.dtr",
                   shell=True, cwd=tmp_path, check=True, stderr=subprocess.DEVNULL)
    length = dtanalyze("-qn", "BEGIN { t = timestamp; } END { trace(timestamp - t); }",
                       tmp_path / "c.dtr").rows[0][0]
    assert 0.4e9 <= int(length) < 2e9


UNFINISHED = """syscall:::entry { self->call = probefunc; } syscall:::return { self->call = NULL; }
    census:::unfinished { printf("%s %s\\n", execname, self->call); }"""


@pytest.fixture(scope="module")
def hanging(record, workload, tmp_path_factory):
    """One process exits, and then another renames a thread and hangs. There is no census."""
    directory = tmp_path_factory.mktemp("hung")
    return record("syscall:::", ["sh", "-c", f"cd {directory}; /bin/true; exec {workload('hung')}"],
                  "-d", "1500ms")


@pytest.mark.parametrize("path", ["ordered", "columnar"])
def test_unfinished_fires_in_each_live_thread_with_variables(hanging, dtanalyze, path):
    rows = dtanalyze("--strict", "--path", path, "-qn", UNFINISHED, hanging).rows
    assert rows == [["hung", "flock"], ["opener", "openat"]]


def test_only_its_name_matches_unfinished(hanging, dtanalyze):
    program = 'syscall:::entry { self->t = 1; } ::: /probeprov == "census"/ { trace(probename); }'
    assert dtanalyze("-qn", program, hanging).rows == []
    assert "does not match" in dtanalyze("-n", "census::: { trace(args[0]->cs_call); }", hanging,
                                         status=1).stderr


def test_views_show_what_is_unfinished(hanging, dtanalyze):
    rows = dtanalyze("--strict", "-s", "syscall-latency", hanging).rows
    assert sorted(row[0] for row in rows if "(unfinished)" in row) == ["flock", "openat"]
    assert "flock (unfinished)" in dtanalyze("--summary", hanging).stdout


def test_views_show_a_call_that_began_before_the_capture(hang, dtrec, dtanalyze, tmp_path):
    with hang() as pid:
        time.sleep(0.5)
        dtrec("--tree", "-p", pid, "-d", "100ms", "-s", "blackbox", "-o", tmp_path / "c.dtr")
    rows = dtanalyze("--strict", "-s", "syscall-latency", tmp_path / "c.dtr").rows
    [so_far] = [int(row[-1]) for row in rows if row[:2] == ["flock", "(unfinished)"]]
    assert so_far > 550_000
    rows = dtanalyze("--strict", "-s", "off-cpu", tmp_path / "c.dtr").rows
    assert ["hung", "flock", "(unfinished)"] in [row[:3] for row in rows]


@pytest.mark.parametrize("edge, words",
                         [("--to=1h", "before --to"), ("--from=-1h", "after --from")])
def test_time_that_the_capture_lacks_is_named(hanging, dtanalyze, edge, words):
    result = dtanalyze("--strict", edge, "-qn", "syscall::: { @ = count(); }", hanging, status=3)
    assert words in result.stderr
