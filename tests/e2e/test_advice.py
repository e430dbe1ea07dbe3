"""The dtrec command that dtanalyze advises keeps the original one, runs, and answers."""
import re
import shutil
import subprocess

import pytest

from harness.process import run

CALLS = "syscall::getppid:entry { @ = count(); self->t = timestamp; n = 1; }"
CLASHING = """inline int n = $1; self string t;
    syscall::write:entry /arg2 == n/ { self->t = copyinstr(arg1, arg2); }
    syscall::write:return /self->t != NULL/ { @[self->t] = sum(arg0); self->t = NULL; exit(0); }"""


@pytest.fixture
def follow(bpf, dtrec, dtanalyze, tmp_path):
    """Asks old.dtr a question that it cannot answer, runs the advice, and gives its text."""
    def follow(*question, cwd=tmp_path):
        said = dtanalyze(tmp_path / "old.dtr", *question, status=1, cwd=cwd).stderr
        [command] = re.findall(r"to record \w+: (dtrec --tree .*)", said, re.DOTALL)
        run("bash", "-c", command, cwd=cwd, env={"PATH": f"{dtrec.path.parent}:/usr/bin:/bin"})
        return command
    return follow


def test_both_programs_are_served_whatever_names_they_share(follow, dtrec, dtanalyze, workload,
                                                            tmp_path):
    dtrec("--tree", "-qn", CALLS + " END { trace($1); }", "-c", workload("named_threads"),
          "-c", "echo hi", "-d", "1m", "-o", tmp_path / "old.dtr", "--", "77")
    assert " -d 1m " in follow("-qn", CLASHING, "--", "3")
    new = tmp_path / "new.dtr"
    assert dtanalyze("--strict", new).rows == dtanalyze(tmp_path / "old.dtr").rows
    assert dtanalyze("--strict", "-qn", CLASHING, new, "--", "3").rows == [["hi"], ["3"]]


def test_advice_upon_advice_keeps_all_three(follow, dtrec, dtanalyze, tmp_path):
    questions = [f"syscall::{call}:entry {{ @[{key}] = count(); }}"
                 for call, key in (("exit_group", "1"), ("write", '"a"'), ("close", "1, 2"))]
    dtrec("--tree", "-n", questions[0], "-c", "echo hi", "-o", tmp_path / "old.dtr")
    for question in questions[1:]:
        follow("-n", question)
        (tmp_path / "new.dtr").rename(tmp_path / "old.dtr")
    for question in questions:
        assert dtanalyze("--strict", "-qn", question, tmp_path / "old.dtr").rows


@pytest.mark.parametrize("is_removed", [False, True])
def test_no_sample_stands_in_for_the_script(follow, dtrec, dtanalyze, workload, tmp_path,
                                            is_removed):
    (tmp_path / "opensnoop.d").write_text(CALLS)
    dtrec("--tree", "-qs", "opensnoop.d", "-c", workload("named_threads"), "-o", "old.dtr",
          cwd=tmp_path)
    if is_removed:
        (tmp_path / "opensnoop.d").unlink()
    (elsewhere := tmp_path / "elsewhere").mkdir()
    follow("-n", "syscall::write:entry", cwd=elsewhere)
    assert dtanalyze(elsewhere / "new.dtr").rows == [["3"]]


def test_a_process_is_found_again_without_its_old_pid(follow, dtrec, dtanalyze, tmp_path):
    command = [shutil.copy("/bin/sleep", tmp_path / "a+b"), "60"]
    with subprocess.Popen(command) as old:
        dtrec("--tree", "-n", f"syscall::read:entry /pid == {old.pid} || ppid == $1/ {{}}",
              "-p", old.pid, "-d", "10ms", "-o", tmp_path / "old.dtr", "--", old.pid)
        old.kill()
    with subprocess.Popen(command) as new:
        try:
            advice = follow("-n", "syscall::write:entry")
        finally:
            new.kill()
    assert not re.search(rf"\b{old.pid}\b", advice)
    assert dtanalyze("-qn", "BEGIN { trace($target); }", tmp_path / "new.dtr").rows == [
        [str(new.pid)]]


def test_a_child_is_recorded_again_without_its_old_pid(follow, dtrec, dtanalyze, tmp_path):
    def child(capture):
        return dtanalyze("-qn", "proc:::create { trace(args[0]->pr_pid); }", capture).rows[0][0]
    dtrec("--tree", "-n", "proc:::create", "-c", "sh -c '(echo hi); true'",
          "-o", tmp_path / "old.dtr")
    old, new = child(tmp_path / "old.dtr"), tmp_path / "new.dtr"
    question = "syscall::write:entry /pid == {}/ {{ @ = count(); }}"
    assert "/pid != 0/" in follow("-n", question.format(old))
    assert dtanalyze("--strict", "-qn", question.format(child(new)), new).rows == [["1"]]
    assert " 'pid*::write:entry' " in follow("-n", f"pid{old}::write:entry")


@pytest.mark.parametrize("test", ["pid == {}", "{} == pid", "!(pid != {})", "pid == {} ? 1 : 0"])
def test_no_test_of_an_old_pid_is_left(follow, dtrec, dtanalyze, tmp_path, test):
    """The advice is for a process that runs on, and for a child that it has yet to start."""
    question = f"syscall::exit_group:entry /{test}/ {{{{ @ = count(); }}}}"
    script = "while :; do /bin/true; sleep 0.05; done"
    with subprocess.Popen(["sh", "-c", script, tmp_path]) as parent:
        try:
            dtrec("--tree", "-p", parent.pid, "-qn", "proc:::exit { exit(0); }",
                  "-o", tmp_path / "old.dtr")
            assert "4000000" not in follow("-n", question.format(4000000))
        finally:
            parent.kill()
    new = tmp_path / "new.dtr"
    pids = dtanalyze("-qn", 'proc:::exit { printf("%d\\n", pid); }', new).rows
    dtanalyze("--strict", "-qn", question.format(pids[0][0]), new)


def test_a_question_keeps_its_options_to_itself(follow, dtrec, dtanalyze, workload, tmp_path):
    by_name = '/execname == "named_threads"/ { @ = count(); }'
    dtrec("--tree", "-qn", f"syscall::getppid:entry {by_name}", "-c", workload("named_threads"),
          "-x", "execname=thread", "-o", tmp_path / "old.dtr")
    question = ["-x", "execname=process", "-qn", f"syscall::getppid:return {by_name}"]
    follow(*question)
    assert dtanalyze("--strict", tmp_path / "new.dtr").rows == [["1"]]
    assert dtanalyze("--strict", *question, tmp_path / "new.dtr").rows == [["3"]]


@pytest.mark.parametrize("program", [
    "syscall::write:entry { trace(copyinstr(arg1 + strlen(cwd))); }",
    """self uintptr_t p;
       syscall::write:return { trace(copyinstr(self->p)); }
       syscall::write:entry { self->p = arg1 + rand(); }""",
])
def test_what_dtrec_would_refuse_is_not_advised(record, dtrec, dtanalyze, program):
    said = dtanalyze("--strict", "-n", program, record("syscall::write:", "echo hi"), status=None)
    assert said.status in (1, 3) and "no recording can hold" in said.stderr
    assert "dtrec" not in said.stderr
    assert "cannot record" in dtrec("--plan", "-n", program, status=1).stderr
