/* The 25 Python lines that run most often. It slows a busy program a great deal: keep it short. */

#pragma D option quiet

python*:::line { @runs[basename(copyinstr(arg0)), arg2, copyinstr(arg1)] = count(); }

END
{
    trunc(@runs, 25);
    printf("%-32s %6s %-32s %10s\n", "FILE", "LINE", "FUNCTION", "RUNS");
    printa("%-32s %6d %-32s %@10d\n", @runs);
}
