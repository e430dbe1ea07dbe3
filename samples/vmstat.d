/* A line for each second: calls, context switches, new processes, faults and paging. */

#pragma D option quiet

int calls, switches, forks, faults, major, pages_in, pages_out;

BEGIN
{
    printf("%9s %9s %6s %9s %6s %9s %9s\n", "CALLS", "SWITCHES", "FORKS", "FAULTS", "MAJOR",
        "PAGES_IN", "PAGES_OUT");
}

syscall:::entry { calls++; }
sched:::off-cpu { switches++; }
proc:::create { forks++; }
vminfo:::as_fault { faults++; }
vminfo:::maj_fault { major++; }
vminfo:::pgpgin { pages_in += arg0; }
vminfo:::pgpgout { pages_out += arg0; }

tick-1s, END
{
    printf("%9d %9d %6d %9d %6d %9d %9d\n", calls, switches, forks, faults, major, pages_in,
        pages_out);
    calls = switches = forks = faults = major = pages_in = pages_out = 0;
}
