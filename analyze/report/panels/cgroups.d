/* What each cgroup used. CPU time is in nanoseconds, estimated from the samples. */

#pragma D option quiet

$sampler /pid != 0/ { @running[cgroup] = sum($period); }

/* Optional. */
sched:::throttled { @throttled[cgroup] = sum(arg0); }

/* Optional. */
io:::start { @disk[cgroup] = sum(args[0]->b_bcount); }

/* Optional. */
vminfo:::maj_fault { @faults[cgroup] = count(); }

/* Optional. */
proc:::create { @processes[cgroup] = count(); }
