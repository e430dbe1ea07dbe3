/* How many nanoseconds system calls take, by call and in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

syscall:::entry { self->entered = timestamp; }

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
}
