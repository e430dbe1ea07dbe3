/* The disk requests that took from $1 to $2 nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

io:::start { started[arg0] = timestamp; command[arg0] = execname; }

io:::done
/started[arg0] && timestamp - started[arg0] >= $1 && timestamp - started[arg0] <= $2/
{
    printf("%4d.%06ds %12d ns  %-16s %s %s, %d bytes\n", (timestamp - start) / 1000000000,
        (timestamp - start) / 1000 % 1000000, timestamp - started[arg0], command[arg0],
        args[1]->dev_statname, args[0]->b_flags & B_READ ? "read" : "write", args[0]->b_bcount);
}

io:::done { started[arg0] = 0; command[arg0] = 0; }
