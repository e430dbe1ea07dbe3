/* How long threads that are ready to run wait for a CPU, by program. */

#pragma D option quiet

sched:::enqueue { self->ready = timestamp; }

sched:::on-cpu
/self->ready/
{
    @wait[execname] = quantize((timestamp - self->ready) / 1000);
    self->ready = 0;
}

census:::unfinished
/self->ready/
{
    @wait[strjoin(execname, " (unfinished)")] = quantize((timestamp - self->ready) / 1000);
}

END { printa("%s: microseconds in the run queue%@d\n", @wait); }
