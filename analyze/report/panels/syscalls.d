/* How many nanoseconds system calls take, by call and in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

syscall:::entry { self->entered = timestamp; self->call = probefunc; }

/* The census finds the calls that began before the capture, if it has one. */
census:::
/pid != 0 && !self->entered && args[0]->cs_call != "" && args[0]->cs_state != SRUN/
{
    self->entered = timestamp - (args[0]->cs_waited > 0 ? args[0]->cs_waited : 0);
    self->call = args[0]->cs_call;
}

syscall:::return
/self->entered/
{
    this->ns = timestamp - self->entered;
    @total[probefunc] = sum(this->ns);
    @calls[probefunc] = count();
    @median[probefunc] = percentile(this->ns, 50);
    @p99[probefunc] = percentile(this->ns, 99);
    @longest[probefunc] = max(this->ns);
    @latency[probefunc] = quantize(this->ns);
    @columns[(timestamp - start) / $step] = quantize(this->ns);
    self->entered = 0;
    self->call = NULL;
}

census:::unfinished
/self->entered/
{
    this->ns = timestamp - self->entered;
    this->call = strjoin(self->call, " (unfinished)");
    @total[this->call] = sum(this->ns);
    @calls[this->call] = count();
    @median[this->call] = percentile(this->ns, 50);
    @p99[this->call] = percentile(this->ns, 99);
    @longest[this->call] = max(this->ns);
    @latency[this->call] = quantize(this->ns);
}
