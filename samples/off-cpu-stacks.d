/*
 * Microseconds that threads spend off the CPU, by the stack on which they left it.
 * It takes two stacks at every context switch, so limit it with --tree or --cgroup.
 */

#pragma D option quiet
#pragma D option stackframes=100
#pragma D option ustackframes=100

sched:::off-cpu /pid != 0/ { self->left = timestamp; }

sched:::on-cpu
/self->left/
{
    @away[stack(), ustack()] = sum(timestamp - self->left);
    self->left = 0;
}

END { normalize(@away, 1000); }
