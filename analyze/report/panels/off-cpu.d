/* Nanoseconds off the CPU, by the stack that waited. --format flamegraph draws it. */

#pragma D option quiet

sched:::off-cpu /pid != 0/ { self->left = timestamp; }

sched:::on-cpu
/self->left/
{
    @away[procname, $stacks] = sum(timestamp - self->left);
    self->left = 0;
}
