/* Each process's CPU time, estimated from the samples, in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

$sampler
/pid != 0/
{
    this->process = strjoin(strjoin(procname, " "), lltostr(pid));
    @running[this->process] = sum($period);
    @columns[this->process, (timestamp - start) / $step] = sum($period);
}
