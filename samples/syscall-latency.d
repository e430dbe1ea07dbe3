/* How long each system call takes, in microseconds. The most time in all comes last. */

#pragma D option quiet
#pragma D option aggsortpos=1

syscall:::entry { self->start = timestamp; }

syscall:::return
/self->start/
{
    this->ns = timestamp - self->start;
    @calls[probefunc] = count();
    @total[probefunc] = sum(this->ns);
    @median[probefunc] = percentile(this->ns, 50);
    @p99[probefunc] = percentile(this->ns, 99);
    @longest[probefunc] = max(this->ns);
    self->start = 0;
}

END
{
    normalize(@total, 1000);
    normalize(@median, 1000);
    normalize(@p99, 1000);
    normalize(@longest, 1000);
    printf("%-24s %10s %12s %10s %10s %10s\n", "CALL", "COUNT", "TOTAL", "MEDIAN", "P99", "LONGEST");
    printa("%-24s %@10d %@12d %@10d %@10d %@10d\n", @calls, @total, @median, @p99, @longest);
}
