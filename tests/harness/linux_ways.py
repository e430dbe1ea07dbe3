"""What the workload `linux_ways` must show, on any kernel."""

import errno
import signal
from collections.abc import Callable

Ask = Callable[[str], list[list[str]]]

PROGRAM = "syscall:::, proc:::signal-handle, fsinfo:::"
SCRIPT = "for way in deny interrupt die append ring; do ./linux_ways $way; done"


def a_call_that_seccomp_denies_has_an_entry(ask: Ask) -> None:
    assert ask(r"""
        syscall::mkdirat:entry /execname == "deny"/ { printf("%s %o ", copyinstr(arg1), arg2); }
        syscall::mkdirat:return /execname == "deny"/ { printf("%d\n", errno); }""") == [
            [path, "700", str(errno.EROFS)] for path in ("denied1", "denied2")]
    assert ask("""syscall::wait4:, syscall::clone:entry /execname == "deny"/ {
        @[probefunc, probename] = count(); }""") == [
            ["clone", "entry", "1"], ["wait4", "entry", "1"], ["wait4", "return", "1"]]


def eintr_belongs_to_the_call_that_fails_with_it(ask: Ask) -> None:
    assert ask(r"""syscall:::return /execname == "interrupt" && errno == EINTR/ {
        printf("%s\n", probefunc); }""") == [["read"], ["clock_nanosleep"], ["ppoll"]]


def a_process_dies_once_and_of_the_signal_that_was_sent(ask: Ask) -> None:
    assert ask(r"""proc:::signal-handle /execname == "die"/ {
        printf("%d %d\n", args[0], args[0] == SIGKILL || args[1]->si_pid == ppid); }""") == [
            [str(number.value), "1"]
            for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGABRT, signal.SIGUSR1)]


def an_appending_write_begins_at_the_end(ask: Ask) -> None:
    assert ask('fsinfo:::write /execname == "append"/ { printf("%d ", args[0]->fi_offset); }') == [
        ["0", "50", "60", "70", "80", "3"]]


def io_uring_reads_and_writes_files(ask: Ask) -> None:
    assert ask(r"""fsinfo:::read, fsinfo:::write, fsinfo:::fsync
        /curpsinfo->pr_psargs == "./linux_ways ring" && args[0]->fi_name == "data"/ {
            printf("%s %d %d\n", probename, args[1],
                probename == "fsync" ? 0 : args[0]->fi_offset); }""") == [
        ["write", "200", "1000"], ["write", "300", "0"], ["fsync", "0", "0"],
        ["read", "100", "1100"]]


CHECKS = [
    a_call_that_seccomp_denies_has_an_entry,
    eintr_belongs_to_the_call_that_fails_with_it,
    a_process_dies_once_and_of_the_signal_that_was_sent,
    an_appending_write_begins_at_the_end,
    io_uring_reads_and_writes_files,
]
