/* Page faults by program. A major fault waits for the disk. */

#pragma D option quiet

vminfo:::as_fault { @all[execname] = sum(arg0); }
vminfo:::maj_fault { @major[execname] = sum(arg0); }

END
{
    printf("%-16s %12s %12s\n", "COMMAND", "FAULTS", "MAJOR");
    printa("%-16s %@12d %@12d\n", @all, @major);
}
