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

/* A thread that never leaves its CPU has no events of its own, and only the census finds it. */
census::: /pid != 0 && !self->on && args[0]->cs_state == SONPROC/ { self->on = timestamp; }

sched:::off-cpu
/self->on/
{
    @running[procname] = sum(timestamp - (self->on > start ? self->on : start));
    @switches[procname] = count();
    self->on = 0;
}

census:::unfinished
/self->on/
{
    @running[procname] = sum(timestamp - (self->on > start ? self->on : start));
}

census:::unfinished
/self->ready/
{
    @waiting[strjoin(procname, " (unfinished)")] = sum(timestamp - self->ready);
    @longest[strjoin(procname, " (unfinished)")] = max(timestamp - self->ready);
}
