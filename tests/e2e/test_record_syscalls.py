"""What the syscall provider records: every event, once, with the identity of its moment."""

import errno
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from harness.process import command_line, run

BY_CALL = "syscall:::return { @[probefunc] = count(); }"
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="changing identity needs root")


def counts(result):
    return {name: int(count) for name, count in result.rows}


@contextmanager
def held_up(recorder):
    """Stops the recorder, once its command waits on stdin, and lets the command go on."""
    recorder.wait_for("ready")
    recorder.signal(signal.SIGSTOP)
    recorder.popen.stdin.write(b"\n")
    recorder.popen.stdin.flush()
    yield
    recorder.signal(signal.SIGCONT)


def test_counts_are_exact_and_agree_with_strace(record, dtanalyze, workload, tmp_path):
    command = [workload("known_calls"), 3, 4, 1000]
    ours = counts(dtanalyze("-qn", BY_CALL, record("syscall:::", command)))
    assert (ours["getppid"], ours["dup"]) == (12000, 1200)

    run("strace", "-f", "-c", "-U", "name,calls", "-o", tmp_path / "calls", *command)
    theirs = dict(re.findall(r"^(\w+) +(\d+)$", (tmp_path / "calls").read_text(), re.M))
    for name in ("getppid", "dup", "execve", "openat", "close", "read", "wait4", "brk", "rseq"):
        assert ours[name] == int(theirs[name]), name


def test_failure_gives_minus_one_and_errno(record, dtanalyze, workload):
    capture = record("syscall::dup:", [workload("known_calls"), 1, 1, 50])
    result = dtanalyze("-qn", "syscall::dup:return { @[(int)arg0, (int)arg1, errno] = count(); }",
                       capture)
    assert result.rows == [["-1", "-1", str(errno.EBADF), "5"]]


def test_the_filter_changes_no_result(record, dtanalyze, workload):
    program = """
        syscall::dup:entry /execname == "known_calls"/ { self->t = timestamp; }
        syscall:::return /self->t/ { @[probefunc] = count(); self->t = 0; }"""
    command = [workload("known_calls"), 2, 2, 500]
    filtered, whole = record(program, command), record(program, command, "-x", "nofilter")
    assert dtanalyze(filtered).rows == dtanalyze(whole).rows == [["dup", "200"]]
    assert counts(dtanalyze("-qn", BY_CALL, filtered)) == {"dup": 200}
    assert counts(dtanalyze("-qn", BY_CALL, whole))["getppid"] == 2000


def test_the_first_event_is_the_commands_own(record, dtanalyze):
    capture = record("syscall:::", "true")
    result = dtanalyze("-qn", r'syscall::: { printf("%s %s %s %d\n", execname, probefunc, '
                       "probename, pid == $target); }", capture)
    assert result.rows[0] == ["true", "execve", "return", "1"]
    assert result.rows[-1] == ["true", "exit_group", "entry", "1"]


@needs_root
@pytest.mark.parametrize("wrapper", [[], ["unshare", "--pid", "--fork", "--mount-proc"]],
                         ids=["host", "pid-namespace"])
def test_each_event_has_the_identity_of_its_moment(bpf, dtrec, dtanalyze, workload, tmp_path,
                                                   wrapper):
    program = r"""syscall::close:entry /arg0 >= 1000/ { printf("%d %d %d %d %d %d %s %s\n",
        arg0 - 1000, pid, tid, ppid, uid, gid, execname, cwd); }"""
    capture = tmp_path / "identities.dtr"
    said = run(*wrapper, dtrec.path, "--tree", "-qn", program, "-c", workload("identities"),
               "-o", capture, cwd=tmp_path)
    assert len(said.rows) == 10
    assert dtanalyze(capture).rows == said.rows


@needs_root
@pytest.mark.parametrize("step, member", [("user", "pr_euid"), ("group", "pr_egid"),
                                          ("session", "pr_sid")])
def test_a_change_that_nothing_else_betrays_is_seen(record, dtanalyze, workload, step, member):
    capture = record("syscall::getpgid:entry", [workload("quiet_changes"), step])
    result = dtanalyze("-qn", "syscall::getpgid:entry "
                       f"{{ @[curpsinfo->{member} == arg0] = count(); }}", capture)
    assert result.rows == [["1", "2" if step == "session" else "16"]]


@needs_root
def test_a_target_in_its_own_pid_namespace_has_our_numbers(bpf, dtrec, dtanalyze, tmp_path):
    capture = tmp_path / "inner.dtr"
    dtrec("--tree", "-n", "syscall::getpid:", "-o", capture,
          "-c", "unshare --pid --fork sh -c 'echo $$'")
    result = dtanalyze("-qn", r'syscall::getpid:return /execname == "sh"/ '
                       r'{ printf("%d %d %d\n", arg0, pid > 1, ppid == $target); }', capture)
    assert result.rows[0] == ["1", "1", "1"]


@needs_root
def test_thread_locals_do_not_pass_to_a_reused_pid(bpf, dtrec, dtanalyze, tmp_path):
    reuse = "for i in 1 2 3; do echo 499 >/proc/sys/kernel/ns_last_pid; /bin/true; done"
    capture = tmp_path / "reuse.dtr"
    run("unshare", "--pid", "--fork", "--mount-proc", dtrec.path, "--tree", "-n", "syscall:::",
        "-c", command_line(["sh", "-c", reuse]), "-o", capture)
    result = dtanalyze("-qn", r'syscall::exit_group:entry /execname == "true"/ '
                       r'{ printf("%d %d\n", pid, ++self->seen); }', capture)
    assert result.rows == [["500", "1"]] * 3


def test_a_crowd_of_threads_keeps_its_state_apart(record, dtanalyze, workload):
    """They outnumber the seats, and later waves get the tasks' addresses of earlier ones."""
    program = """
        syscall::getpgid:entry { self->marked = arg0; }
        syscall::getsid:entry /self->marked/ { @[self->marked == tid, arg0 == tid] = count(); }"""
    capture = record(program, [workload("crowd"), 4, 1200])
    assert dtanalyze(capture).rows == [["1", "1", "2400"]]
    assert dtanalyze("-qn", "syscall::getsid:entry { @ = count(); }", capture).rows == [["2400"]]


def test_probes_on_one_tracepoint_fire_whatever_the_others_do(record, dtanalyze):
    clauses = ("syscall::read:return /arg0 == 3/", "fsinfo:::read /arg1 == 5/",
               "sysinfo:::readch /arg0 == 7/", "syscall::write:return /arg0 != 5/",
               "fsinfo:::write /arg1 != 3/")
    program = " ".join(f"{clause} {{ @[probeprov, probefunc, probename] = count(); }}"
                       for clause in clauses)
    copies = "; ".join(f"dd status=none if=/dev/zero of=/dev/null bs={size} count={count}"
                       for size, count in ((3, 1), (5, 10), (7, 100)))
    capture = record(program, ["sh", "-c", copies])
    assert dtanalyze("-q", capture).rows == [
        ["syscall", "read", "return", "1"], ["fsinfo", "read", "10"], ["sysinfo", "readch", "100"],
        ["syscall", "write", "return", "101"], ["fsinfo", "write", "110"]]


@pytest.fixture(scope="module")
def awkward(record, workload):
    return record("syscall:::", [workload("awkward_paths")])


def test_a_path_that_is_not_resident_at_entry_is_there(dtanalyze, awkward):
    result = dtanalyze("-qn", r"""
        syscall::mkdirat:entry /n++ == 0/ { printf("%s\n", copyinstr(arg1)); }
        syscall::linkat:entry { printf("%s %s\n", copyinstr(arg1), copyinstr(arg3)); }
        syscall::execve:entry { printf("%s\n", copyinstr(arg0)); }
        syscall::execveat:entry { printf("%s\n", copyinstr(arg1)); }""", awkward)
    assert result.rows == [["/no/such/place"], ["/no/from", "/no/to"], ["/bin/true"],
                           ["/no/such/program"], ["/bin/../bin/true"]]


def test_a_long_path_is_cut_only_by_strsize(dtanalyze, awkward):
    program = r'syscall::mkdirat:entry /n++/ { printf("%d\n", strlen(copyinstr(arg1))); }'
    assert dtanalyze("-qn", program, "-x", "strsize=4k", awkward).rows == [["3000"]]
    assert int(dtanalyze("-qn", program, awkward).stdout) <= 256


def test_an_unreadable_path_fires_error(dtanalyze, awkward):
    result = dtanalyze("-qn", r'syscall::unlinkat:entry { printf("%s", copyinstr(arg1)); } '
                       r'ERROR { printf("fault\n"); }', awkward)
    assert result.rows == [["fault"]]
    assert "invalid address (0x10000)" in result.stderr


def test_execveat_returns_under_its_own_name(dtanalyze, awkward):
    result = dtanalyze("-qn", "syscall::execve*:return { @[probefunc] = count(); }", awkward)
    assert counts(result) == {"execve": 3, "execveat": 1}


def test_a_signal_handler_returns_through_rt_sigreturn(record, dtanalyze):
    capture = record("syscall:::", ["sh", "-c", "trap : USR1; kill -USR1 $$; kill -USR1 $$"])
    result = dtanalyze("-qn", "syscall::rt_sigreturn:, syscall::unknown: "
                       "{ @[probefunc, probename] = count(); }", capture)
    assert result.rows == [["rt_sigreturn", "entry", "2"], ["rt_sigreturn", "return", "2"]]


def test_a_call_without_a_name_has_its_number(record, dtanalyze):
    capture = record("syscall:::", ["perl", "-e", "syscall(9999, 7)"])
    result = dtanalyze("-qn", r'syscall::unknown:entry { printf("%d %d ", arg6, arg0); } '
                       r'syscall::unknown:return { printf("%d\n", errno); }', capture)
    assert result.rows == [["9999", "7", str(errno.ENOSYS)]]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the workload is for 32-bit x86")
def test_a_32_bit_process_has_its_own_names_and_arguments(record, dtanalyze, workload):
    result = dtanalyze("-qn", r"""
        syscall::pread64:entry { printf("pread64 %d %x\n", arg2, arg3); }
        syscall::mmap2:entry /arg1 == 12345/ { printf("mmap2\n"); }
        syscall::close:return { printf("close %d %d\n", arg0, errno); }""",
                       record("syscall:::", [workload("narrow_calls")]))
    assert result.rows == [["pread64", "1", "1234567890"], ["mmap2"],
                           ["close", "-1", str(errno.EBADF)]]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="moving between CPUs needs two")
def test_order_holds_when_a_thread_moves_and_the_drain_is_late(bpf, dtrec, dtanalyze, workload,
                                                               tmp_path):
    capture = tmp_path / "hop.dtr"
    hop = f"{workload('hop')} 200"
    script = f"echo ready; read go; {hop}; echo moved; read go; {hop}"
    with dtrec.start("--tree", "-n", "syscall::sched_setaffinity:", "-o", capture, "-c",
                     command_line(["sh", "-c", script]), stdin=subprocess.PIPE) as recorder:
        with held_up(recorder):
            recorder.wait_for("moved")
        recorder.finish(input="\n")
    result = dtanalyze("-qn", """
        syscall::sched_setaffinity:entry { self->t = timestamp; self->cpu = cpu; }
        syscall::sched_setaffinity:return /self->t/ {
            @[timestamp > self->t, cpu != self->cpu] = count(); self->t = 0; }""", capture)
    assert sum(int(row[2]) for row in result.rows if row[0] == "1") == 400
    assert result.rows[-1][:2] == ["1", "1"]


def test_recorded_plus_lost_is_what_fired(bpf, dtrec, dtanalyze, workload, tmp_path):
    capture = tmp_path / "overflow.dtr"
    flood = f"{workload('known_calls')} 2 2 25000"
    script = f"echo ready; read go; {flood}; echo flooded; read go; {flood}"
    program = 'syscall::getppid:entry /execname == "known_calls"/ { @ = count(); }'
    with dtrec.start("--tree", "-n", program, "-b", "64k", "-o", capture, "-c",
                     command_line(["sh", "-c", script]), stdin=subprocess.PIPE) as recorder:
        with held_up(recorder):
            recorder.wait_for("flooded")
        said = recorder.finish(input="\n").stderr
    lost = int(re.search(r"lost (\d+) more", said)[1])
    result = dtanalyze("--strict", capture, status=3)
    assert lost > 90000
    assert int(result.stdout) + lost == 200000
    assert re.search(r"CPU \d", result.stderr)
