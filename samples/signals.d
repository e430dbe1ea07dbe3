/* Each signal that is sent, and by whom. */

#pragma D option quiet

BEGIN { printf("%7s %-16s %6s %7s\n", "FROM", "COMMAND", "SIGNAL", "TO"); }

proc:::signal-send { printf("%7d %-16s %6d %7d\n", pid, execname, args[2], args[1]->pr_pid); }
