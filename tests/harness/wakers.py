"""What the workload `wakers` must show, on any kernel."""

from collections import Counter

PROGRAM = r"""
    sched:::sleep { waiter[tid] = execname; }
    sched:::wakeup /waiter[args[0]->pr_lwpid] != ""/ {
        printf("%s %s %s\n", waiter[args[0]->pr_lwpid],
            args[2] == WAKE_THREAD ? "thread" : args[2] == WAKE_TIMER ? "timer" :
            args[2] == WAKE_DISK ? "disk" : args[2] == WAKE_PACKET ? "packet" : "interrupt",
            pid ? execname : "nobody");
        waiter[args[0]->pr_lwpid] = ""; }
    proc:::signal-send /args[2] == SIGALRM/ { printf("alarm from %d\n", pid); }"""


def check(rows: list[list[str]]) -> Counter[str]:
    """On a busy machine a thread may find its data ready and not sleep, so counts are floors."""
    seen = Counter(" ".join(row) for row in rows)
    assert seen["by-timer timer nobody"] >= 30, seen
    assert seen["by-pipe thread feeder"] >= 5, seen
    assert seen["by-loopback thread feeder"] >= 5, seen
    assert seen["alarm from 0"] == 1, seen
    assert not [row for row in rows if row[2] == "spinner"], seen
    assert all(row[2] == "nobody" for row in rows if row[1] not in ("thread", "from")), seen
    return seen
