"""A recording replays as DTrace would have run, and answers new questions or says why not."""

import os
import re
import signal
import subprocess

import pytest

from harness.process import run

COUNT = "syscall::getppid:entry { @ = count(); }"
HEADER = ["CPU", "ID", "FUNCTION:NAME"]


@pytest.fixture(scope="module")
def errands(bpf, dtrec, workload, tmp_path_factory):
    """All system calls of the workload: the capture, and the pid and time that it printed."""
    capture = tmp_path_factory.mktemp("errands") / "all.dtr"
    result = dtrec("--tree", "-n", "syscall:::", "-c", workload("errands"), "-o", capture)
    return capture, *map(int, result.rows[0])


@pytest.fixture(scope="module")
def ask(dtanalyze, errands):
    return lambda program, *words: dtanalyze("--strict", "-qn", program, *words, errands[0]).rows


@pytest.fixture(scope="module")
def filtered(record, workload):
    return record("syscall::read:entry /arg0 == 40/ { @ = sum(arg2); }", [workload("errands")])


def test_listing(dtanalyze, errands):
    capture = errands[0]
    rows = dtanalyze("-l", capture).rows
    assert rows[:2] == [["ID", "PROVIDER", "MODULE", "FUNCTION", "NAME"], ["1", "dtrace", "BEGIN"]]
    assert len(dtanalyze("-l", "-P", "sys*", capture).rows) == len(rows) - 3 > 600
    assert [row[1:] for row in dtanalyze("-l", "-f", "ope?at", capture).rows[1:]] == [
        ["syscall", "vmlinux", "openat", name] for name in ("entry", "return")]
    assert "args[2]: " in dtanalyze("-lvn", "syscall::read:entry", capture).stdout
    assert dtanalyze("-ln", "nothing", capture, status=1).stdout == ""


def test_default_action(dtanalyze, errands):
    result = dtanalyze("-f", "getppid", errands[0])
    assert result.rows[0] == HEADER
    assert [row[2] for row in result.rows[1:]] == ["getppid:entry", "getppid:return"] * 25
    assert result.stderr == "dtanalyze: description 'getppid' matched 2 probes " \
                            "(recorded with --tree)\n"
    by_number = dtanalyze("-i", result.rows[1][1], errands[0])
    assert by_number.rows == [HEADER] + result.rows[1::2]


@pytest.mark.parametrize("keep, show", [
    ("copyinstr(arg1)", "self->path"), ("arg1", "copyinstr(self->path)")])
def test_which_files_failed_to_open(ask, keep, show):
    rows = ask(f"""syscall::openat:entry {{ self->path = {keep}; }}
                   syscall::openat:return /arg0 == -1/ {{ printf("%s %d\\n", {show}, errno); }}""")
    assert rows[-2:] == [["/errands/missing", "2"], ["/dev/null/errands", "20"]]


def test_slowest_call(ask):
    [[name, nanoseconds]] = ask("""syscall:::entry { self->t = timestamp; }
        syscall:::return /self->t/ { @[probefunc] = max(timestamp - self->t); self->t = 0; }
        END { trunc(@, 1); }""")
    assert name == "clock_nanosleep" and int(nanoseconds) >= 300_000_000


def test_bytes_read_per_descriptor(ask):
    assert ask("""syscall::read:entry { self->fd = arg0; }
                  syscall::read:return /self->fd >= 40/ { @[self->fd] = sum(arg0); }""") == [
        ["40", "300"], ["41", "5000"]]


def test_calls_per_interval(ask):
    rows = ask(COUNT + 'BEGIN { @ = count(); clear(@); } tick-100ms, END { printa("%@d\\n", @); '
               "clear(@); }")
    counts = [int(row[0]) for row in rows]
    assert counts[:3] == [0, 0, 0] and sum(counts) == 25


def test_identity_of_any_event(ask, errands):
    _, pid, seconds = errands
    [row] = ask("""syscall::getppid:entry /pid == $target/ {
        printf("%d %d %d %d %s %s %d %d", pid, tid, uid, gid, execname, cwd, cpu,
               walltimestamp / 1000000000); exit(0); }""")
    assert row[:6] == [*map(str, (pid, pid, os.getuid(), os.getgid())), "errands", "/dev"]
    assert int(row[6]) < os.cpu_count() and abs(int(row[7]) - seconds) <= 2


def test_windows_add_up(ask):
    def count(*window):
        return sum(int(row[0]) for row in ask("syscall::: { @ = count(); }", *window))
    assert count("--to", "250ms") + count("--from", "250ms") == count() > 100


def test_own_program_with_its_arguments(bpf, dtrec, dtanalyze, workload, tmp_path):
    capture = tmp_path / "own.dtr"
    program = """syscall::read:entry /execname == "errands" && pid == $target && arg0 == $1/ {
                 printf("%s asks for %d bytes\\n", execname, arg2); }"""
    dtrec("--tree", "-qn", program, "-c", workload("errands"), "-o", capture, "--", "40")
    result = dtanalyze("--strict", capture)
    assert (result.stdout, result.stderr) == ("errands asks for 100 bytes\n" * 3 + "\n", "")
    assert "undercount" in dtanalyze("--strict", capture, "--", "41", status=3).stderr


def test_needs_no_privilege(unprivileged, dtanalyze, errands):
    assert unprivileged(dtanalyze, "-qn", COUNT, errands[0]).rows == [["25"]]


def test_standard_input(dtanalyze, errands):
    assert dtanalyze("-qn", COUNT, "-", input=errands[0].read_bytes()).rows == [["25"]]


def test_interrupt_ends_the_wait_on_a_silent_pipe(dtanalyze, errands):
    program = COUNT + 'syscall::exit_group:entry { printf("seen\\n"); }'
    with dtanalyze.start("-qn", program, "-", stdin=subprocess.PIPE) as process:
        process.popen.stdin.write(errands[0].read_bytes()[:-10])
        process.popen.stdin.flush()
        process.wait_for("seen")
        process.signal(signal.SIGINT)
        assert process.popen.wait(20) == 0
        assert process.so_far().rows == [["seen"], ["25"]]


def test_cut_file_gives_what_it_has_with_one_warning(dtanalyze, errands, tmp_path):
    cut = tmp_path / "cut.dtr"
    cut.write_bytes(errands[0].read_bytes()[:-10])
    result = dtanalyze("-qn", COUNT, cut)
    assert result.rows == [["25"]] and len(result.stderr.splitlines()) == 1
    dtanalyze("--strict", "-qn", COUNT, cut, status=3)


def test_program_of_a_capture_runs_no_command(record, dtanalyze, workload, tmp_path):
    program = 'syscall::getppid:entry { system("touch ran"); freopen("made"); @ = count(); }'
    capture = record(program, [workload("errands")], "-wq", cwd=tmp_path)
    result = dtanalyze("-w", capture, cwd=tmp_path)
    assert result.rows == [["25"]] and "does nothing" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_program_of_a_capture_cannot_command_the_terminal(record, dtanalyze):
    capture = record('BEGIN { printf("\\033[2J%s", "\\a"); }', ["true"], "-q")
    primary, terminal = os.openpty()
    with open(primary, "rb", buffering=0) as screen, open(terminal, "wb") as stdout:
        dtanalyze(capture, stdout=stdout)
        assert screen.read(100).strip() == rb"\033[2J\a"


def test_stray_words_are_explained(dtanalyze, errands):
    assert "after --" in dtanalyze("-n", COUNT, errands[0], "5", status=1).stderr


@pytest.mark.parametrize("program, lack", [
    ("syscall::getppid:entry { @[\"it's\"] = count(); }", "it was not recorded"),
    ("syscall::read:entry /arg0 == 40/ { @[ustack()] = count(); }", "no user stacks for syscall"),
    ("syscall::read:entry /arg0 == 40/ { @[stack()] = count(); }", "no kernel stacks"),
    ("syscall::read:entry /arg0 == 40/ { @ = max(curthread->mm->total_vm); }", "are not known"),
    ("syscall::write:entry { @ = max(args[2]); }", "does not match"),
    ("syscall::read:entry /arg0 == 40/ { @[fds[arg0].fi_name] = count(); }", "no fds[]"),
    ("syscall::read:entry /arg0 == 40/ { @ = max(vtimestamp); }", "no vtimestamp"),
    ("syscall::read:entry /arg0 == 40/ { @[copyinstr(arg1)] = count(); }", "no memory at arg1"),
])
def test_advice_records_what_was_lacking(dtrec, dtanalyze, filtered, tmp_path, program, lack):
    program = 'BEGIN { printf("begin\\n"); } ' + program
    result = dtanalyze("-qn", program, filtered, status=1, cwd=tmp_path)
    assert result.stdout == "" and lack in result.stderr and "^~" in result.stderr
    [command] = re.findall(r"to record \w+: (dtrec --tree .*)", result.stderr)
    run("sh", "-c", command, cwd=tmp_path, env={"PATH": str(dtrec.path.parent) + ":/usr/bin:/bin"})
    assert len(dtanalyze("--strict", "-qn", program, tmp_path / "new.dtr").rows) > 1


@pytest.mark.parametrize("program, answer, cause", [
    ("syscall::read:entry /arg0 == 40 && arg2 > 0/ { @ = count(); }", "3", None),
    ("syscall::read:entry { @ = count(); }", "3", "the filter /arg0 == 40/"),
    ("syscall::rea*:entry /arg0 == 40/ { @ = count(); }", "3", "holds only 1 of the"),
    ("syscall::read:entry, syscall::write:entry /arg0 == 40/ { @ = count(); }", "3",
     "no recorded probe matches syscall::write:entry"),
])
def test_undercount_is_named_once(dtanalyze, filtered, program, answer, cause):
    result = dtanalyze("--strict", "-Zqn", program, filtered, status=3 if cause else 0)
    assert result.rows == [[answer]]
    assert result.stderr.count("may undercount") == bool(cause) and (cause or "") in result.stderr


def test_firings_without_a_fact_are_counted(dtanalyze, errands):
    program = "openat:entry, getppid:entry { @[copyinstr(arg1 + 8192)] = count(); }"
    result = dtanalyze("--strict", "-qn", program, errands[0], status=3)
    assert re.search(r"line 1: \d+ firings skipped", result.stderr)


def test_int_arguments_keep_their_sign(ask, record, dtanalyze, workload):
    program = "syscall::openat:entry /arg0 == AT_FDCWD/ { @ = count(); }"
    everything = ask("syscall::openat:entry { @ = count(); }")
    assert ask(program) == everything != []
    assert dtanalyze(record(program, [workload("errands")])).rows == everything


@pytest.mark.parametrize("description, hint, advice", [
    ("syscall::open64:entry", "open64 is openat", None),
    ("syscall::read", "did you mean 'syscall::read:'?", None),
    ("syscall", "did you mean 'syscall:::'?", None),
    ("kprobe:vfs_read", "the fbt provider", None),
    ("udp:::send", "does not match", "to record it: dtrec"),
    ("plockstat1:::", "no such probe on Linux", None),
    ("syscall::read:entyr", "did you mean 'entry'?", "to record it as written: dtrec"),
])
@pytest.mark.parametrize("body", ["{}", "{ trace(args[0]); }"])
def test_no_advice_to_record_a_mistake(dtanalyze, errands, description, hint, advice, body):
    said = dtanalyze("-n", description + body, errands[0], status=1).stderr
    assert hint in said and (advice in said if advice else "to record" not in said)


def test_an_argument_that_no_probe_has_is_named(dtanalyze, errands):
    def said(description):
        return dtanalyze("-qn", description + " { @ = sum(arg2); }", errands[0]).stderr
    assert "syscall:vmlinux:read:return has no arg2" in said("syscall::read:return")
    assert said("syscall::read:") == ""


def test_a_word_as_macro_argument_gets_a_hint(dtanalyze):
    assert "write $$1" in dtanalyze("-n", "BEGIN /execname == $1/ {}", "--", "cat", status=1).stderr


def test_advice_repeats_a_script_that_came_through_a_pipe(dtrec, dtanalyze, filtered, tmp_path):
    script = f"#!/usr/sbin/dtrace -s\n#pragma D option quiet\n{COUNT}\n".encode()
    said = dtanalyze("-s", "-", filtered, input=script, status=1, cwd=tmp_path).stderr
    [command] = re.findall(r"to record it: (dtrec --tree .*)", said, re.DOTALL)
    run("sh", "-c", command, cwd=tmp_path, env={"PATH": str(dtrec.path.parent) + ":/bin"})
    assert dtanalyze("-qn", COUNT, tmp_path / "new.dtr").rows == [["25"]]


def test_advice_keeps_the_lines_of_a_command(bpf, dtrec, dtanalyze, tmp_path):
    dtrec("--tree", "-n", COUNT, "-c", "printf 'one\ntwo'", "-o", tmp_path / "old.dtr")
    said = dtanalyze("-n", "syscall::write:entry", "old.dtr", status=1, cwd=tmp_path).stderr
    [command] = re.findall(r"to record it: (dtrec --tree .*)", said)
    environment = {"PATH": str(dtrec.path.parent) + ":/usr/bin:/bin"}
    assert run("bash", "-c", command, cwd=tmp_path, env=environment).stdout == "one\ntwo"


def test_no_probe_of_this_machine_has_a_ticks_id(record, dtrec, dtanalyze):
    capture = record("syscall::read:entry", "sleep 0.01")
    ticks = dtanalyze("-qn", "tick-1ms, tick-2ms { @[id] = count(); }", capture).rows
    assert len(ticks) == 2
    for number, _ in ticks:
        assert "does not match any probes" in dtrec("-li", number, status=1).stderr
