"""dtfleet, on a scheduler and workers that these tests start on loopback."""

import json
import re
import shutil
import signal
import sys
from contextlib import ExitStack

import psutil
import pytest

from harness import build
from harness.process import Process, Program, wait_until

COUNT = "syscall:::entry { @ = count(); }"
QUIET = {"DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
OWN_FILES = "/proc/self/cwd/own"  # one path, and other files for each worker

# A worker in whose directory `hold` lies keeps its partials back while that lasts.
WRAPPER = """#!/bin/sh
case "$*" in *--partial*)
    if [ -e hold ]; then
        : > holding
        while [ -e hold ]; do sleep 0.1; done
    fi
esac
exec "{}" "$@"
"""


@pytest.fixture(scope="module")
def dtfleet(tmp_path_factory):
    wrapper = tmp_path_factory.mktemp("wrapper") / "dtanalyze"
    wrapper.write_text(WRAPPER.format(build.UNDER_TEST / "dtanalyze"))
    wrapper.chmod(0o755)
    return Program(shutil.copy(build.ROOT / "tools/dtfleet/dtfleet.py", wrapper.parent / "dtfleet"))


class Cluster:
    def __init__(self, stack, directory, *options):
        self.stack, self.directory = stack, directory
        self.contact = directory / "scheduler.json"
        self.start("scheduler", "--port", "0", *options, cwd=directory)
        self.workers = {}

    def start(self, role, *words, cwd):
        return self.stack.enter_context(Process(
            [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, "--scheduler-file",
             self.contact, *words], env={**QUIET, "TMPDIR": str(cwd)}, cwd=cwd))

    def add_worker(self, name):
        (self.directory / name / "own").mkdir(parents=True)
        self.workers[name] = self.start("worker", "--no-nanny", "--nthreads", "1",
                                        cwd=self.directory / name)

    def options(self):
        for worker in self.workers.values():
            worker.wait_for("Registered to", timeout=120)
        return "--scheduler", json.loads(self.contact.read_text())["address"], "--workers", "2"

    def kill_at_work(self, name, program, *words, status):
        hold = self.directory / name / "hold"
        hold.touch()
        with program.start(*self.options(), *words) as run:
            wait_until(hold.with_name("holding").exists, "the worker to begin a partial", 120)
            self.workers.pop(name).signal(signal.SIGKILL)
            result = run.finish(status, timeout=120)
        hold.unlink()
        return result


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(stack, tmp_path_factory.mktemp("cluster"))


@pytest.fixture
def cluster(scheduler, request):
    while len(scheduler.workers) < 2:
        scheduler.add_worker(f"{request.node.name}-{len(scheduler.workers)}")
    return scheduler


def test_equals_one_dtanalyze(dtfleet, cluster, fleet, everything, answer, tmp_path):
    (tmp_path / "all.d").write_text(everything)
    result = dtfleet(*cluster.options(), "-qs", tmp_path / "all.d", "--strict", "--progress", fleet,
                     timeout=120)
    assert result.stdout == answer
    assert "200 of 200 recordings" in result.stderr


def test_a_perf_map_goes_to_the_workers(dtfleet, cluster, record, workload, dtanalyze, tmp_path):
    program = "syscall::getppid:entry { @[ustack(2)] = count(); }"
    capture = record(program, [workload("generated_code"), "call"])
    [(name, address)] = re.findall(r"(perf-\d+.map)`0x(\w+)", dtanalyze("-q", capture).stdout)
    (tmp_path / name).write_text(f"{int(address, 16) - 6:x} 8 given\n")
    result = dtfleet(*cluster.options(), "-qn", program, "--perf-map", f"/proc/self/cwd/{name}",
                     capture, cwd=tmp_path, timeout=120)
    assert result.rows[1:] == [[f"{name}`given+0x6"], ["1"]]


def test_refuses_what_depends_on_order(dtfleet, cluster, fleet):
    result = dtfleet(*cluster.options(), "-n", "syscall:::entry { n++; }", fleet, status=1,
                     timeout=120)
    assert "stores to a global variable" in result.stderr and "Traceback" not in result.stderr


def test_names_a_cluster_of_another_release(dtfleet, fleet, tmp_path):
    pretence = "import distributed; distributed.__version__ = '2019.3.0'"
    with ExitStack() as stack:
        other = Cluster(stack, tmp_path, "--preload", pretence)
        wait_until(lambda: other.contact.exists() and other.contact.read_text().endswith("}"),
                   "the scheduler to start", 120)
        result = dtfleet(*other.options(), "-n", COUNT, fleet, status=1, timeout=120)
    assert "the scheduler runs Dask 2019.3" in result.stderr and "Traceback" not in result.stderr


def test_a_killed_worker_changes_nothing(dtfleet, cluster, fleet, everything, answer):
    result = cluster.kill_at_work(min(cluster.workers), dtfleet, "-qn", everything, "--strict",
                                  fleet, status=0)
    assert result.stdout == answer


def test_runs_where_the_files_are_and_names_those_lost(dtfleet, cluster, fleet):
    for name, files in zip(cluster.workers, (["h000-0", "h000-1", "h001-0"], ["h002-0"])):
        for file in files:
            shutil.copy(fleet / f"{file}.dtr", cluster.directory / name / "own")
    result = cluster.kill_at_work(list(cluster.workers)[1], dtfleet, "-qn", COUNT, "--strict",
                                  "--wait", "0", OWN_FILES, status=3)
    assert result.rows == [[str(50 + 51)]]
    assert "h002-0.dtr: its workers are lost" in result.stderr


def test_local_cluster_stays_on_loopback_and_names_what_falls_short(dtfleet, make_hosts):
    hosts = make_hosts(4, 10, 17)
    (hosts / "h003-0.dtr").write_text("not a capture at all")
    (hosts / "hold").touch()
    with dtfleet.start("-qn", COUNT, "--strict", hosts, hosts / "gone.dtr", cwd=hosts) as run:
        wait_until((hosts / "holding").exists, "the first partial", 120)
        assert {socket.laddr.ip for socket in psutil.Process(run.pid).connections()} == {
            "127.0.0.1"}
        (hosts / "hold").unlink()
        result = run.finish(3, timeout=120)
    assert result.rows == [[str(10 + 11 + 12)]]
    assert len(result.stderr.splitlines()) == 3
    for text in "h001-0.dtr (h001): 17 events lost", "h003-0.dtr", "gone.dtr":
        assert text in result.stderr


def test_scripts_are_found_as_dtanalyze_finds_them(dtfleet, dtanalyze, make_hosts, tmp_path):
    (tmp_path / "key.h").write_text("#define KEY execname\n")
    (tmp_path / "mine.d").write_text("""#include "key.h"
        syscall:::entry { @mine[KEY] = sum(arg7); } END { printf("%s\\n", $$0); }""")
    words = "-qC", "-s", tmp_path / "mine.d", "-s", "syscall-counts", make_hosts(3, 3)
    ours, wanted = dtfleet("--workers", "1", *words, timeout=120), dtanalyze(*words)
    assert (ours.stdout, ours.stderr) == (wanted.stdout, wanted.stderr)
    assert f"{tmp_path}/mine.d" in ours.stdout
