/* Each program that starts, with its arguments. */

#pragma D option quiet
#pragma D option defaultargs
#pragma D option strsize=1k

/* With the argument 1, each line starts with its time. Without it, no wall clock is needed. */
inline int64_t NOW = $1 ? walltimestamp : 0;

BEGIN /$1/ { printf("%-27s ", "TIME"); }
BEGIN { printf("%6s %7s %7s %s\n", "UID", "PID", "PPID", "ARGUMENTS"); }

proc:::exec-success
{
    if ($1)
        printf("%Y.%06d ", NOW, NOW / 1000 % 1000000);
    printf("%6d %7d %7d %s\n", uid, pid, ppid, curpsinfo->pr_psargs);
}
