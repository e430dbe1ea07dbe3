/* The system calls that took from $1 to $2 nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

syscall:::entry { self->entered = timestamp; }

/* The census finds the calls that began before the capture, if it has one. */
census:::
/pid != 0 && !self->entered && args[0]->cs_call != "" && args[0]->cs_state != SRUN/
{
    self->entered = timestamp - (args[0]->cs_waited > 0 ? args[0]->cs_waited : 0);
}

syscall:::return
/self->entered && timestamp - self->entered >= $1 && timestamp - self->entered <= $2/
{
    printf("%4d.%06ds %12d ns  %-16s %7d  %s() = %d\n", (timestamp - start) / 1000000000,
        (timestamp - start) / 1000 % 1000000, timestamp - self->entered, execname, tid, probefunc,
        arg0);
}

syscall:::return { self->entered = 0; }
