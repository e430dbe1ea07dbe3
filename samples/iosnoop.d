/*
 * Each disk I/O as it completes: who started it, where on the disk, how long it took, and the file.
 *
 * Buffered writes reach the disk later, in a kernel thread or in whoever calls fsync(); their file
 * is still named. <none> is a filesystem's own data, or the raw device.
 */

#pragma D option quiet
#pragma D option defaultargs
#pragma D option strsize=1k

/* With the argument 1, each line starts with its time. Without it, no wall clock is needed. */
inline int64_t NOW = $1 ? walltimestamp : 0;

BEGIN /$1/ { printf("%-27s ", "TIME"); }
BEGIN
{
    printf("%7s %-16s %-8s %1s %11s %8s %8s %s\n", "PID", "COMMAND", "DEVICE", "D", "SECTOR",
        "BYTES", "US", "FILE");
}

uint64_t started[int64_t];
int64_t under_way;
uint64_t since; /* the sum of their starting times */

io:::start /!started[arg0]/ { under_way++; since += timestamp; }
io:::start /started[arg0]/ { since += timestamp - started[arg0]; }
io:::done /started[arg0]/ { under_way--; since -= started[arg0]; }

io:::start
{
    started[arg0] = timestamp;
    process[arg0] = pid;
    command[arg0] = execname;
}

io:::done
/started[arg0]/
{
    if ($1)
        printf("%Y.%06d ", NOW, NOW / 1000 % 1000000);
    printf("%7d %-16s %-8s %1s %11d %8d %8d %s\n", process[arg0], command[arg0],
        args[1]->dev_statname, args[0]->b_flags & B_READ ? "R" : "W", args[0]->b_blkno,
        args[0]->b_bcount, (timestamp - started[arg0]) / 1000, args[2]->fi_pathname);
    started[arg0] = 0;
    process[arg0] = 0;
    command[arg0] = 0;
}

END
/under_way > 0/
{
    printf("%d unfinished, for %d microseconds so far on average\n", under_way,
        (under_way * timestamp - since) / under_way / 1000);
}
