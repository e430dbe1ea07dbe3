/* The 25 Python functions that are called most. A generator counts each time that it resumes. */

#pragma D option quiet

python*:::function-entry { @calls[basename(copyinstr(arg0)), copyinstr(arg1)] = count(); }

END
{
    trunc(@calls, 25);
    printf("%-32s %-32s %10s\n", "FILE", "FUNCTION", "CALLS");
    printa("%-32s %-32s %@10d\n", @calls);
}
