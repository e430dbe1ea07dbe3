/* Time that threads spend off the CPU, by program and by the system call that they were in. */

#pragma D option quiet

syscall:::entry { self->call = probefunc; }
syscall:::return { self->call = NULL; }

sched:::off-cpu
/pid != 0 && curlwpsinfo->pr_state != SZOMB/
{
    self->left = timestamp;
    self->why = curlwpsinfo->pr_state == SRUN ? "(preempted)" :
        self->call != NULL ? self->call : "(other)";
}

/* The census finds the threads that have been waiting since before the capture, if it has one. */
census:::
/pid != 0 && !self->left && args[0]->cs_call != "" && args[0]->cs_state != SRUN/
{
    self->left = timestamp;
    self->why = args[0]->cs_call;
}

sched:::on-cpu
/self->left/
{
    @away[execname, self->why] = sum(timestamp - self->left);
    self->left = 0;
    self->why = NULL;
}

census:::unfinished
/self->left/
{
    @away[execname, strjoin(self->why, " (unfinished)")] = sum(timestamp - self->left);
}

END
{
    normalize(@away, 1000);
    printf("%-16s %-24s %14s\n", "COMMAND", "WAITING IN", "MICROSECONDS");
    printa("%-16s %-24s %@14d\n", @away);
}
