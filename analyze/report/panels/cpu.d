/* Where CPU time goes. --format flamegraph draws it. */

#pragma D option quiet

$sampler /pid != 0/ { @samples[procname, $stacks] = count(); }
