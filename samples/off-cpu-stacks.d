/*
 * Microseconds that threads spend off the CPU, by the stack on which they left it.
 * It takes two stacks at every context switch, so limit it with --tree or --cgroup.
 */

#pragma D option quiet
#pragma D option stackframes=100
#pragma D option ustackframes=100

sched:::off-cpu /pid != 0 && curlwpsinfo->pr_state != SZOMB/ { self->left = timestamp; }

sched:::on-cpu
/self->left/
{
    /* With a string size, ustack() has interpreted frames too. */
    @away[stack(), ustack(0, 1)] = sum(timestamp - self->left);
    self->left = 0;
}

/* These threads have not come back. stuck.d shows their stacks. */
census:::unfinished /self->left/ { @unfinished[execname, "unfinished"] = sum(timestamp - self->left); }

END { normalize(@away, 1000); normalize(@unfinished, 1000); }
