"""dtrec --plan, and the programs that cannot be recorded."""

import pytest

LATENCY = """
    syscall::read:entry, syscall::pread64:entry /execname == "cat" && arg2 > 0/ { self->p = arg1; }
    syscall::read:return /self->p/ { trace(fds[0].fi_fs); tracemem(copyin(self->p, 16), 16); }
    syscall::read:return /errno == 4/ { @[ustack(5)] = count(); }
    syscall::write:entry, syscall::close:entry /probefunc == "write"/ {}"""


def test_the_plan_says_what_is_kept_and_copied(dtrec, unprivileged):
    assert unprivileged(dtrec, "--plan", "-n", LATENCY).stdout.endswith("""
syscall:vmlinux:read:entry, syscall:vmlinux:pread64:entry
  keeps   events where execname == "cat" && arg2 > 0
  marks   self->p = (execname == "cat" && arg2 > 0) || self->p;
  takes   the arguments
          a copy of self->p in the kernel, for later probes

syscall:vmlinux:read:return
  keeps   events where self->p || errno == 4
  takes   the arguments
          the path, filesystem, offset and flags of fds[0], where self->p
          copyin(self->p, 16): 16 B of user memory, where self->p
          the user stack, up to 5 frames, where errno == 4

syscall:vmlinux:write:entry
  keeps   every event
  takes   the arguments

syscall:vmlinux:close:entry
  keeps   no events
""")


def test_probes_that_are_treated_alike_share_an_entry(dtrec):
    plan = dtrec("--plan", "-n", "syscall::: /pid == 1/ {}").stdout
    assert plan.count("keeps   events where pid == 1") == 3
    assert len(plan.splitlines()) < 40


@pytest.mark.parametrize("program, expression, reason", [
    ("entry { trace(copyinstr(arg0 + strlen(execname))); }", "copyinstr(arg0 + strlen(execname))",
     "its address depends on strlen(execname)"),
    ("entry { this->p = copyin(arg1, rand()); }", "copyin(arg1, rand())",
     "its size depends on rand()"),
    ("entry { trace(fds[timestamp].fi_name); }", "fds[timestamp].fi_name",
     "its descriptor depends on timestamp"),
    ("entry { self->p = timestamp; } syscall::read:return { trace(copyinstr(self->p)); }",
     "self->p", "its value depends on timestamp"),
    ('entry /cwd == "/"/ { self->p = arg0; } syscall::read:entry /cwd == "/a"/ { self->p = arg1; }'
     "syscall::read:return { trace(copyinstr(self->p)); }", "self->p", "only the analyzer"),
    ("entry { trace(copyinstr(arg1 + q++)); } tick-1s { q = 8; }", "q",
     "tick-1s runs only in the analyzer"),
    ("entry {} BEGIN { trace(copyinstr(0x400000)); }", "copyinstr(0x400000)",
     "BEGIN fires in no process"),
    ("entry {" + "".join(f"trace(copyinstr(arg1 + {n}));" for n in range(70)) + "}",
     "copyinstr(arg1 + 63)", "more than 128 fields"),
], ids=lambda value: value[:24])
def test_what_cannot_be_planned_is_refused_with_a_caret(dtrec, program, expression, reason):
    refusal = dtrec("--plan", "-n", "syscall::read:" + program, status=1).stderr
    assert f"cannot record {expression}: " in refusal and reason in refusal
    assert "^" + "~" * (len(expression) - 1) in refusal


@pytest.mark.parametrize("call", ["stop()", "raise(9)", "chill(1)", "panic()", "breakpoint()",
                                  "copyout(alloca(1), arg1, 1)", 'copyoutstr("a", arg1, 2)'])
def test_actions_that_alter_the_system_are_refused(dtrec, call):
    refusal = dtrec("--plan", "-wn", f"syscall::read:entry {{ {call}; }}", status=1).stderr
    assert call.split("(")[0] + "() would alter the traced system" in refusal


def test_an_unknown_extra_fact_is_refused(dtrec):
    refusal = dtrec("--plan", "--with", "stacks", "-n", "syscall::read:entry", status=None)
    assert refusal.status != 0 and "stack, ustack, fds and vtimestamp" in refusal.stderr
