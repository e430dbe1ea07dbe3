/* System calls, counted by program and call. */

#pragma D option quiet

syscall:::entry { @calls[execname, probefunc] = count(); }

END
{
    printf("%-16s %-24s %12s\n", "COMMAND", "CALL", "COUNT");
    printa("%-16s %-24s %@12d\n", @calls);
}
