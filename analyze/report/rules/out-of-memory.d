/* Processes that the kernel killed for lack of memory. The victim need not be who used it up. */

#pragma D option quiet

int kills[string];
int64_t most;
string largest;
pid_t largest_pid;

proc:::oom-kill { @kills = count(); }

/* Closer look. */

/* Optional: the largest process so far. */
census:::, $sampler, sched:::long-wait
/pid != 0 && curpsinfo->pr_rssize * 1024 > most/
{
    most = curpsinfo->pr_rssize * 1024;
    largest = procname;
    largest_pid = pid;
}

proc:::oom-kill
{
    printf("found %d %d %d: OOM kill of %s\n", arg1, 1, timestamp, procname);
    printf("says: was killed for lack of memory (OOM), with %d bytes resident\n", arg1);
    printf("detail: command: %s\n", execargs);
    printf("detail: cgroup: %s\n", cgroup);
    if (most > 2 * arg1)
        printf("detail: %s %d was larger, with %d bytes\n", largest, largest_pid, most);
    if (++kills[procname] > 1)
        printf("total: %d processes of this name were killed so\n", kills[procname]);
    printf("next: --strace --pid %d --from %u --to %u\n", pid, timestamp - 1000000000,
           timestamp + 1000000000);
    printf("next: --pstree --cgroup %s\n", cgroup);
}
