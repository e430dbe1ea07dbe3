"""The profile programs that people type, on a known workload and on Debian's own servers."""

import os
import shutil
import signal
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from harness.build import ROOT
from harness.privilege import NOBODY
from harness.process import Process, run, wait_until
from harness.stacks import INCOMPLETE, functions, parse, share

USER_PROFILE = ('profile-{hz} /execname == "{name}" && arg1/ {{ @[ustack()] = count(); }} '
                "tick-60s {{ exit(0); }}")
KERNEL_PROFILE = "profile-199 /arg0/ { @[stack()] = count(); } tick-60s { exit(0); }"
COPY_ZEROS = "timeout 0.7 dd if=/dev/zero of=/dev/null bs=1M"
PYTHON_WORK = """
import asyncio, decimal, email.parser, json, re, time, unittest, xml.dom.minidom, zlib
from threading import Thread
def work():
    while time.thread_time() < 0.3:
        zlib.compress(json.dumps(sorted(re.findall("[0-9]+", str(list(range(999)))))).encode())
thread = Thread(target=work); thread.start(); work(); thread.join()
"""
MARIADB_LOAD = """
create database shop; use shop;
create table sales (id int primary key, item varchar(40), key (item));
insert into sales select seq, md5(seq) from seq_1_to_60000;
select count(distinct left(a.item, 4)) from sales a join sales b on a.item = b.item;
select benchmark(1500000, sha1('x'));
"""


def need(program):
    path = shutil.which(program, path="/usr/sbin:/usr/bin")
    return path or pytest.skip(f"{program} is not installed")


def whole_share(stacks):
    """Whole stacks end at the program's entry, or at libc's for a thread or the loader's."""
    def is_whole(stack):
        return "`_start+" in stack[-1] or stack[-1].startswith(("libc.so.6`", "ld-linux"))
    assert stacks.total() >= 200
    return sum(count for stack, count in stacks.items() if is_whole(stack)) / stacks.total()


@pytest.fixture(scope="module")
def spinning(record, workload):
    return record(USER_PROFILE.format(hz=99, name="call_chain"),
                  [workload("call_chain"), "spin", 1000], "-x", "ustackframes=100")


def test_user_profile(spinning, dtanalyze):
    stacks = parse(dtanalyze("-q", spinning).stdout)
    chains = Counter()
    for stack, count in stacks.items():
        chains[tuple(functions(stack, "call_chain"))] += count
    assert stacks.total() >= 30
    assert chains["hot", "spin", "main", "_start"] >= 0.8 * stacks.total()


@pytest.mark.parametrize("window", [[], ["--from", "300ms", "--to", "700ms"]])
def test_the_hottest_function_from_the_same_capture(spinning, dtanalyze, window):
    rows = dtanalyze("-qn", "profile-99 /arg1/ { @[ufunc(arg1)] = count(); }", *window,
                     spinning).rows
    assert rows[-1][0] == "call_chain`hot"
    assert not window or int(rows[-1][1]) <= 42


def test_kernel_profile(record, dtanalyze):
    if Path("/proc/kallsyms").read_text().splitlines()[-1].startswith("0" * 16):
        pytest.skip("the kernel hides its addresses")
    capture = record(KERNEL_PROFILE, COPY_ZEROS, "-x", "stackframes=100")
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert share(stacks, "vmlinux`vfs_read+") > 0.3
    assert share(stacks, "vmlinux`entry_SYSCALL_64") > 0.3
    # The sampler's frames would be in every stack. A few samples may hit another tracer's program.
    assert share(stacks, "perf_swevent_hrtimer") == 0 and share(stacks, "bpf_prog") < 0.2

    innermost = Counter()
    for stack, count in stacks.items():
        innermost[stack[0].split("+")[0]] += count
    rows = dtanalyze("-qn", "profile-199 /arg0/ { @[func(arg0)] = count(); }", capture).rows
    assert {name: int(count) for name, count in rows} == innermost

    depths = dtanalyze("-qn", "profile-199 /arg0/ { @ = sum(stackdepth); }", capture).rows
    assert depths == [[str(sum(len(stack) * count for stack, count in stacks.items()))]]


def test_hidden_kernel_addresses_are_mentioned(bpf, dtrec, dtanalyze, tmp_path):
    if os.geteuid() != 0 or int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("needs root, and a kernel that hides addresses from those without CAP_SYSLOG")
    recorded = run("setpriv", "--bounding-set=-syslog", dtrec.path, "--tree", "-n", KERNEL_PROFILE,
                   "-c", COPY_ZEROS, "-o", tmp_path / "c.dtr")
    assert recorded.stderr.count("/proc/kallsyms hides its addresses") == 1
    assert share(parse(dtanalyze("-q", tmp_path / "c.dtr").stdout), "0xffff") > 0.9


def test_python_stacks_are_whole(record, dtanalyze):
    capture = record(USER_PROFILE.format(hz=999, name="python3"),
                     [need("python3"), "-Ic", PYTHON_WORK], "-x", "ustackframes=500")
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert whole_share(stacks) >= 0.99
    assert share(stacks, "`_PyEval_EvalFrameDefault+") > 0.9


@pytest.fixture
def server_home():
    """A directory for a server that refuses to run as root, and the words that start it there."""
    with tempfile.TemporaryDirectory(prefix="dt-server-") as home:
        as_user = []
        if os.geteuid() == 0:
            os.chown(home, NOBODY, NOBODY)
            as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        yield Path(home), as_user


def test_postgres_stacks_are_whole(record, dtanalyze, server_home):
    home, as_user = server_home
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    command = [*as_user, "sh", shutil.copy(ROOT / "tests/bench/pgbench.sh", home), programs[-1]]
    run(*command, "prepare", 1)
    capture = record(USER_PROFILE.format(hz=1999, name="postgres"), [*command, 2, 1000],
                     "-x", "ustackframes=100")
    stacks = parse(dtanalyze("-q", capture).stdout)
    assert whole_share(stacks) >= 0.99
    assert share(stacks, "postgres`PostgresMain+") > 0.7


def test_a_running_mariadb_under_load(bpf, dtrec, dtanalyze, server_home, tmp_path):
    home, as_user = server_home
    socket = home / "socket"
    (home / "data").mkdir()
    (home / "data").chmod(0o777)
    with Process([*as_user, need("mariadbd"), "--no-defaults", f"--datadir={home}/data",
                  f"--socket={socket}", "--skip-networking", "--skip-grant-tables",
                  "--innodb-log-file-size=16M"]) as server:
        wait_until(socket.exists, "mariadbd to listen")
        with dtrec.start("--tree", "-p", server.pid, "-x", "ustackframes=100",
                         "-n", USER_PROFILE.format(hz=99, name="mariadbd"),
                         "-o", tmp_path / "c.dtr") as recorder:
            recorder.wait_for("matched")
            run(need("mariadb"), "--no-defaults", f"--socket={socket}", input=MARIADB_LOAD)
            recorder.signal(signal.SIGINT)
            recorder.finish()
    stacks = parse(dtanalyze("-q", tmp_path / "c.dtr").stdout)
    assert stacks.total() >= 30
    assert share(stacks, INCOMPLETE) < 0.05
    assert share(stacks, "mariadbd`do_command(THD*, bool)+") > 0.8
    assert share(stacks, "mariadbd`JOIN::exec()+") > 0.5
