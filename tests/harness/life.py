"""What every kernel must say of the `life` and `contend` workloads, recorded with PROGRAM."""

import errno
import os
import signal
from typing import Callable

Rows = list[list[str]]
Ask = Callable[[str], Rows]

PROGRAM = """
    sched:::, proc:::, vminfo:::, sysinfo:::, lockstat:::, syscall::*nanosleep:, syscall::wait4:,
    cpc:::page_faults-user-1, sdt:::sched_process_fork {}
    sched:::on-cpu /execname == "life"/ { @[stack(), ustack()] = count(); }
    sched:::dequeue { trace(args[1]->pr_psargs); trace(args[0]->pr_nice); }
    sdt:::sched_process_exec { trace(stringof(args[2]->filename)); }"""

LIFE = 'execname == "life"'


def a_sleep_lands_on_its_stack(ask: Ask) -> None:
    rows = ask(f"""
        syscall::*nanosleep:entry /{LIFE}/ {{ self->napping = 1; }}
        sched:::sleep /self->napping/ {{ self->sleeping = 1; self->napping = 0; }}
        sched:::off-cpu /self->sleeping/ {{
            self->left = timestamp; self->sleeping = 0; trace(curlwpsinfo->pr_state == SSLEEP); }}
        sched:::on-cpu /self->left/ {{
            @[stack(), ustack()] = sum(timestamp - self->left); self->left = 0; }}""")
    frames = [row[0].split("+")[0] for row in rows[1:-1]]
    assert rows[0] == ["1"]
    assert "vmlinux`do_nanosleep" in frames and "life`take_a_nap" in frames
    assert 90e6 < int(rows[-1][0]) < 30e9


def threads_go_through_the_run_queue_in_order(ask: Ask) -> None:
    rows = ask(f"""
        self string last;
        sched:::enqueue, sched:::dequeue, sched:::on-cpu /{LIFE}/ {{
            @[self->last != NULL ? self->last : "first", probename] = count();
            self->last = probename; }}""")
    steps = {(before, after) for before, after, _ in rows if before != "first"}
    assert steps == {("enqueue", "dequeue"), ("dequeue", "on-cpu"), ("on-cpu", "enqueue")}
    assert ask(f"""sched:::dequeue /{LIFE}/ {{ @[args[0]->pr_lwpid == tid, args[1]->pr_pid == pid,
        args[2]->cpu_id == cpu, args[1]->pr_fname] = min(1); }}""") == [
            ["1", "1", "1", "life", "1"]]


def children_wake_their_parent(ask: Ask) -> None:
    rows = ask(f"""
        syscall::wait4:entry /{LIFE}/ {{ self->waits = 1; }}
        sched:::sleep /self->waits/ {{ asleep[tid] = 1; self->waits = 0; }}
        sched:::wakeup /asleep[args[0]->pr_lwpid]/ {{
            @[args[1]->pr_fname] = min(1); asleep[args[0]->pr_lwpid] = 0; }}""")
    assert rows == [["life", "1"]]


def processes_and_threads_come_and_go(ask: Ask) -> None:
    rows = ask(f"""
        proc:::create /{LIFE}/ {{ child[args[0]->pr_pid] = args[0]->pr_ppid == pid; }}
        proc:::create, proc:::lwp-create /{LIFE}/ {{ @[probename] = count(); }}
        proc:::start, proc:::lwp-start, proc:::lwp-exit, proc:::exit /child[pid]/ {{
            @[probename] = count(); }}""")
    assert dict(rows) == {"create": "3", "start": "3", "exit": "3",
                          "lwp-create": "11", "lwp-start": "11", "lwp-exit": "11"}


def exec_and_exit_say_what_happened(ask: Ask) -> None:
    assert ask(rf"""
        proc:::create /{LIFE}/ {{ child[args[0]->pr_pid] = 1; }}
        proc:::exec /child[pid]/ {{ printf("exec %s\n", args[0]); }}
        proc:::exec-failure /child[pid]/ {{ printf("failed %d\n", args[0]); }}
        proc:::exec-success /child[pid]/ {{ printf("runs %s\n", curpsinfo->pr_psargs); }}
        proc:::exit /child[pid]/ {{ printf("exit %d %d\n", args[0], args[1]); }}""") == [
            ["exit", str(os.CLD_EXITED), "7"],
            ["exec", "/no/such/program"], ["failed", str(errno.ENOENT)],
            ["exit", str(os.CLD_KILLED), str(signal.SIGTERM.value)],
            ["exec", "/bin/true"], ["runs", "true", "two", "words"],
            ["exit", str(os.CLD_EXITED), "0"]]


def signals_are_sent_handled_dropped_and_awaited(ask: Ask) -> None:
    usr1, usr2, hup = (str(s.value) for s in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP))
    assert ask(rf"""
        proc:::signal-send, proc:::signal-discard /{LIFE}/ {{
            printf("%s %d %d\n", probename, args[2], args[1]->pr_pid == pid); }}
        proc:::signal-handle /{LIFE}/ {{
            printf("handle %d %d\n", args[0], args[1]->si_pid == pid); }}
        proc:::signal-clear /{LIFE}/ {{ printf("clear %d\n", args[0]); }}""")[:5] == [
            ["signal-send", usr1, "1"], ["handle", usr1, "1"], ["signal-discard", usr2, "1"],
            ["signal-send", hup, "1"], ["clear", hup]]


def faults_are_counted_with_their_addresses(ask: Ask) -> None:
    assert ask(f"vminfo:::as_fault /{LIFE} && arg1 >> 32 == 7/ {{ @ = sum(arg0); }}") == [["500"]]
    rows = ask(f"cpc:::page_faults-user-1 /{LIFE}/ {{ @[ufunc(arg1)] = count(); }}")
    assert rows[-1][0].startswith("life`") and int(rows[-1][1]) >= 500


def statistics_add_up(ask: Ask) -> None:
    totals = dict(ask(f"""
        sysinfo:::sysfork, sysinfo:::pswitch /{LIFE}/ {{ @[probename] = sum(arg0); }}
        sched:::off-cpu /{LIFE}/ {{ @[probename] = sum(1); }}
        sysinfo:::readch /execname == "contend" && arg0 == 4 << 20/ {{ @[probename] = sum(1); }}
        sysinfo:::sysread /execname == "contend" && tid != pid/ {{ @[probename] = sum(arg0); }}"""))
    assert (totals["sysfork"], totals["sysread"]) == ("3", "160")
    assert totals["pswitch"] == totals["off-cpu"] and 0 < int(totals["readch"]) <= 160


def contended_locks_show_their_waits(ask: Ask) -> None:
    rows = ask("""lockstat:::adaptive-*, lockstat:::rw-block /execname == "contend"/ {
        @[probename == "rw-block", arg0 != 0 && arg1 > 0 && arg1 < 60000000000] = min(1); }""")
    assert rows == [["0", "1", "1"], ["1", "1", "1"]]


def tracepoints_have_typed_arguments(ask: Ask) -> None:
    assert ["/bin/true", "1"] in ask(
        r'sdt:::sched_process_exec '
        r'{ printf("%s %d\n", stringof(args[2]->filename), arg1 == pid); }')
    assert ask(f"sdt:::sched_process_fork /{LIFE}/ {{ @ = sum(arg0 == (long)curthread); }}") == [
        ["11"]]


CHECKS = [
    a_sleep_lands_on_its_stack,
    children_wake_their_parent, processes_and_threads_come_and_go, exec_and_exit_say_what_happened,
    signals_are_sent_handled_dropped_and_awaited, faults_are_counted_with_their_addresses,
    statistics_add_up, contended_locks_show_their_waits, tracepoints_have_typed_arguments,
]

# Some virtual machines' kernels withhold a context switch in a thousand from BPF.
GUEST_CHECKS = [*CHECKS, threads_go_through_the_run_queue_in_order]
