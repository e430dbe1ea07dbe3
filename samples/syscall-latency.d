/*
 * How long each system call takes, in microseconds. The most time in all comes last.
 * A call that has not returned by the end is listed as unfinished, with its time so far.
 */

#pragma D option quiet
#pragma D option aggsortpos=1

syscall:::entry { self->start = timestamp; self->call = probefunc; }

/* The census finds the calls that began before the capture, if it has one. */
census:::
/pid != 0 && !self->start && args[0]->cs_call != "" && args[0]->cs_state != SRUN/
{
    self->start = timestamp - (args[0]->cs_waited > 0 ? args[0]->cs_waited : 0);
    self->call = args[0]->cs_call;
}

syscall:::return, census:::unfinished
/self->start/
{
    this->call = probename == "return" ? probefunc : strjoin(self->call, " (unfinished)");
    this->ns = timestamp - self->start;
    @calls[this->call] = count();
    @total[this->call] = sum(this->ns);
    @median[this->call] = percentile(this->ns, 50);
    @p99[this->call] = percentile(this->ns, 99);
    @longest[this->call] = max(this->ns);
    self->start = 0;
    self->call = NULL;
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
