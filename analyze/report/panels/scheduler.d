/* Nanoseconds on a CPU, and waiting for one, in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

sched:::enqueue { self->ready = timestamp; }

sched:::on-cpu
/self->ready/
{
    @waiting[procname] = sum(timestamp - self->ready);
    @longest[procname] = max(timestamp - self->ready);
    @columns[(timestamp - start) / $step] = quantize(timestamp - self->ready);
    self->ready = 0;
}

sched:::on-cpu /pid != 0/ { self->on = timestamp; }

sched:::off-cpu
/self->on/
{
    @running[procname] = sum(timestamp - self->on);
    @switches[procname] = count();
    self->on = 0;
}
