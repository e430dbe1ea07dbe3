/* The waits for a CPU that took from $1 to $2 nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

sched:::enqueue { self->ready = timestamp; }

sched:::on-cpu
/self->ready && timestamp - self->ready >= $1 && timestamp - self->ready <= $2/
{
    printf("%4d.%06ds %12d ns  %-16s %7d  got CPU %d\n", (timestamp - start) / 1000000000,
        (timestamp - start) / 1000 % 1000000, timestamp - self->ready, execname, tid, cpu);
}

sched:::on-cpu { self->ready = 0; }
