/*
 * A recording that is cheap enough never to stop. It hooks no system call and no packet: what it
 * knows of calls, files and peers, it takes from the threads that waited long. It is enough for
 * --summary, --why and --pstree. blackbox.d answers more, and costs more.
 *
 *     sudo dtrec -s always-on.d --overhead 2 --last 5m -o /var/tmp/incident
 *
 * Replayed by itself, it counts the events of each provider.
 */

#pragma D option quiet
#pragma D option allfds

sched:::wakeup, sched:::enqueue, sched:::off-cpu, sched:::on-cpu, sched:::throttled,
io:::start, io:::done, tcp:::retransmit,
tcp:::state-change, tcp:::connect-established, tcp:::connect-refused, tcp:::accept-established,
proc:::create, proc:::lwp-create, proc:::start, proc:::lwp-start, proc:::lwp-exit, proc:::exit,
proc:::exec-success, proc:::oom-kill, proc:::signal-send, proc:::signal-handle
{
    @events[probeprov] = count();
}

/* A variable is enough to have a fact recorded, and keeps it out of this script's output. */
census:::, sched:::long-wait
{
    @events[probeprov] = count();
    this->kernel = stack(100);
    this->user = jstack(100);
    this->resident = curpsinfo->pr_rssize;
}

profile-49
/pid != 0/
{
    @events[probeprov] = count();
    this->kernel = stack(100);
    this->user = jstack(100);
    this->resident = curpsinfo->pr_rssize;
}

/* Where a signal that kills found the thread, and where a fault did, even if it is handled. */
proc:::signal-handle
/arg2 == 0 || arg0 == SIGSEGV || arg0 == SIGBUS || arg0 == SIGILL || arg0 == SIGFPE ||
    arg0 == SIGABRT || arg0 == SIGTRAP || arg0 == SIGSYS/
{
    this->user = jstack(100);
}
