/* Time that threads spend off the CPU, by program and by the system call that they were in. */

#pragma D option quiet

syscall:::entry { self->call = probefunc; }
syscall:::return { self->call = NULL; }

sched:::off-cpu
/pid != 0/
{
    self->left = timestamp;
    self->why = curlwpsinfo->pr_state == SRUN ? "(preempted)" :
        self->call != NULL ? self->call : "(other)";
}

sched:::on-cpu
/self->left/
{
    @away[execname, self->why] = sum(timestamp - self->left);
    self->left = 0;
    self->why = NULL;
}

END
{
    normalize(@away, 1000);
    printf("%-16s %-24s %14s\n", "COMMAND", "WAITING IN", "MICROSECONDS");
    printa("%-16s %-24s %@14d\n", @away);
}
