"""Debian's own Python, Ruby and PostgreSQL, with the samples and as people write it."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.build import ROOT
from harness.privilege import NOBODY
from harness.process import Process, run, wait_until
from harness.talking import Talker

SAMPLES = ROOT / "samples"
POSTGRES = Path("/usr/lib/postgresql/15/bin")
PYTHON = """import time
def inner(n):
    return n + 1
def nap():
    time.sleep(0.05)
def outer():
    inner(1)
    nap()
outer()
for n in range(999):
    inner(n)
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    script = tmp_path_factory.mktemp("python") / "work.py"
    script.write_text(PYTHON)
    return ["/usr/bin/python3.11", "-IS", script]


@pytest.fixture
def sample(record, dtanalyze):
    return lambda name, command: dtanalyze("--strict", record(SAMPLES / name, command))


def test_python_flow_as_people_write_it(record, dtanalyze, python, tmp_path):
    script = tmp_path / "flow.d"
    script.write_text('#!/usr/sbin/dtrace -qFZs\n# a line that starts with "# " is a comment\n'
                      "function-entry, function-return { trace(copyinstr(arg1)) }\n")
    text = dtanalyze("--strict", record(script, python)).stdout
    assert (text.count("inner"), text.count("outer")) == (2000, 2)


def test_python_top_as_people_write_it(record, dtanalyze, python):
    capture = record('function-entry { @[strjoin(strjoin(copyinstr(arg0), "-"), copyinstr(arg1))]'
                     " = count() }  END { trunc(@, 10) }", python)
    rows = dtanalyze("--strict", "-q", capture).rows
    assert len(rows) == 10 and rows[-1] == [f"{python[-1]}-inner", "1000"]


def test_python_that_already_runs(bpf, dtrec, dtanalyze, tmp_path):
    code = "def work(): return 'done'\nprint('ready')\nwhile True: input(); print(work())"
    with Talker("/usr/bin/python3.11", "-ISuc", code) as target:
        assert target.hear() == "ready"
        with dtrec.start("--tree", "-p", str(target.pid), "-o", tmp_path / "c", "-n",
                         'python$target:::function-* /copyinstr(arg1) == "work"/'
                         "{ @[probename] = count(); }") as recorder:
            recorder.wait_for("matched")
            assert [target.ask() for _ in range(5)] == ["done"] * 5
            recorder.signal(signal.SIGINT)
            recorder.finish()
    assert dtanalyze("--strict", "-q", tmp_path / "c").rows == [
        ["function-entry", "5"], ["function-return", "5"]]


def test_python_flow(sample, python):
    lines = [line[8:] for line in sample("python-flow.d", python).stdout.splitlines()]
    start = lines.index("-> <module>  work.py:0")
    assert lines[start + 1:start + 7] == [
        "  -> outer  work.py:6", "    -> inner  work.py:2", "    <- inner",
        "    -> nap  work.py:4", "    <- nap", "  <- outer"]


def test_python_top(sample, python):
    assert sample("python-top.d", python).rows[-1] == ["work.py", "inner", "1000"]


def test_python_latency(sample, python):
    rows = {row[1]: [int(word) for word in row[2:]]
            for row in sample("python-latency.d", python).rows if row[0] == "work.py"}
    assert [rows[name][0] for name in ("inner", "nap", "outer")] == [1000, 1, 1]
    assert rows["outer"][1] >= rows["nap"][1] == rows["nap"][2] >= 50000
    assert rows["outer"][2] <= rows["outer"][1] - rows["nap"][1]


def test_python_lines(sample, python):
    rows = sample("python-lines.d", python).rows
    assert ["work.py", "3", "inner", "1000"] in rows
    assert ["work.py", "11", "<module>", "999"] in rows


def test_ruby_objects(record, dtanalyze, sample, tmp_path):
    script = tmp_path / "make.rb"
    script.write_text("class Widget; end\n250.times { Widget.new }\n")
    command = ["ruby", "--disable-gems", script]
    capture = record("ruby*:::object-create { @objects[copyinstr(arg0)] = count(); }", command)
    assert ["Widget", "250"] in dtanalyze("--strict", capture).rows
    assert ["Widget", "make.rb", "2", "250"] in sample("ruby-objects.d", command).rows


def test_ruby_probes_are_listed(dtrec):
    with Talker("ruby", "--disable-gems", "-e", "puts 'ready'; $stdout.flush; gets") as ruby:
        assert ruby.hear() == "ready"
        rows = dtrec("-l", "-P", "ruby*", "--tree", "-p", str(ruby.pid)).rows[1:]
    assert {row[1] for row in rows} == {f"ruby{ruby.pid}"}
    assert {"object-create", "method-entry", "gc-mark-begin"} <= {row[-1] for row in rows}


class Server:
    def __init__(self, directory, pid):
        self.pid = str(pid)
        self.address = ["-h", directory, "-U", "tester"]
        self.psql = [POSTGRES / "psql", "-XAtq", *self.address, "postgres"]


@pytest.fixture(scope="module")
def server(bpf):
    """It runs a copy of the program, so that probes on the file reach no other server."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="dt-postgres-") as directory:
        os.chmod(directory, 0o777)
        home = Path(directory + str(POSTGRES))
        home.mkdir(parents=True)
        shutil.copy(POSTGRES / "postgres", home)
        (home.parent / "lib").symlink_to(POSTGRES.parent / "lib")
        Path(directory, "usr/share").symlink_to("/usr/share")
        run(POSTGRES / "initdb", "-N", "-A", "trust", "-U", "tester", "--no-locale", "data",
            cwd=directory, timeout=180, **user)
        with Process([home / "postgres", "-D", "data", "-F", "-h", "", "-k", directory,
                      "-c", "autovacuum=off"], cwd=directory, **user) as postmaster:
            postmaster.wait_for("ready to accept connections")
            yield Server(directory, Path(directory, "data/postmaster.pid").read_text().split()[0])
            postmaster.signal(signal.SIGINT)
            postmaster.finish()


def test_postgres_backends_that_already_run(server, dtrec, dtanalyze, tmp_path):
    program = """
        postgresql*:::query-start { self->q = copyinstr(arg0); self->t = timestamp; }
        postgresql*:::query-done /self->t/ { @[self->q] = avg(timestamp - self->t); self->t = 0; }
        postgresql*:::buffer-sync-start {}"""
    capture = tmp_path / "queries.dtr"
    with Talker(*server.psql) as client:
        backend = client.ask("select pg_backend_pid();")
        buffers = client.ask("select setting from pg_settings where name = 'shared_buffers';")
        client.ask("create table t as select 1; select 1;")
        with dtrec.start("--tree", "-p", server.pid, "-n", program, "-o", capture) as recorder:
            recorder.wait_for("matched")
            assert [client.ask("select 7;") for _ in range(30)] == ["7"] * 30
            client.ask("checkpoint; select pg_sleep(0.05);")
            recorder.signal(signal.SIGINT)
            recorder.finish()
    assert int(next(row for row in dtanalyze("--strict", capture).rows
                    if "pg_sleep(0.05);" in row)[-1]) >= 50_000_000
    rows = dtanalyze("-qn", "query-start { @[probeprov, copyinstr(arg0)] = count(); }"
                     "buffer-sync-start { @buffers = max(arg0); }", capture).rows
    assert rows[-2:] == [[f"postgresql{backend}", "select", "7;", "30"], [buffers]]


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_postgres_queries(server, dtrec, dtanalyze, tmp_path, protocol):
    script, capture = tmp_path / "bench.sql", tmp_path / "queries.dtr"
    script.write_text("select 11;\nselect count(*) from pg_am;\n")
    with dtrec.start("--tree", "-x", "byfile", "-p", server.pid, "-o", capture,
                     "-s", SAMPLES / "postgres-queries.d") as recorder:
        wait_until(lambda: capture.exists() and capture.stat().st_size > 0, "the recording")
        run(*server.psql, "-c", "select 1 / (random() * 0)::int", status=1)
        run(POSTGRES / "pgbench", "-n", "-M", protocol, "-c", "3", "-t", "20", "-f", script,
            *server.address, "postgres")
        recorder.signal(signal.SIGINT)
        recorder.finish()
    rows = dtanalyze("--strict", capture).rows[1:]
    assert {" ".join(row[4:]): row[0] for row in rows} == {
        "select 11;": "60", "select count(*) from pg_am;": "60"}
