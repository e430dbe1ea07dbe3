/* Nanoseconds off the CPU, by the stack that waited. --format flamegraph draws it. */

#pragma D option quiet

sched:::off-cpu /pid != 0 && curlwpsinfo->pr_state != SZOMB/ { self->left = timestamp; }

sched:::on-cpu
/self->left/
{
    @away[procname, $stacks] = sum(timestamp - self->left);
    self->left = 0;
}

/* A thread that has not come back has no stacks here. */
census:::unfinished
/self->left/
{
    @away[strjoin(procname, " (unfinished)"), $stacks] = sum(timestamp - self->left);
}
