/* Each program that starts, with its arguments. */

#pragma D option quiet
#pragma D option strsize=1k

BEGIN { printf("%6s %7s %7s %s\n", "UID", "PID", "PPID", "ARGUMENTS"); }

proc:::exec-success { printf("%6d %7d %7d %s\n", uid, pid, ppid, curpsinfo->pr_psargs); }
