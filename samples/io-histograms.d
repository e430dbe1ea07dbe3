/* Disk I/O: its sizes by program, and its latencies by disk. Latency includes queueing. */

#pragma D option quiet

uint64_t started[int64_t];
int64_t under_way;
uint64_t since; /* the sum of their starting times */

io:::start /!started[arg0]/ { under_way++; since += timestamp; }
io:::start /started[arg0]/ { since += timestamp - started[arg0]; }
io:::done /started[arg0]/ { under_way--; since -= started[arg0]; }

io:::start
{
    started[arg0] = timestamp;
    @bytes[execname, args[0]->b_flags & B_READ ? "read" : "write"] = quantize(args[0]->b_bcount);
}

io:::done
/started[arg0]/
{
    @latency[args[1]->dev_statname, args[0]->b_flags & B_READ ? "read" : "write"] =
        quantize((timestamp - started[arg0]) / 1000);
    started[arg0] = 0;
}

END
{
    printa("%s %s, bytes%@d\n", @bytes);
    printa("%s %s, microseconds%@d\n", @latency);
}

END
/under_way > 0/
{
    printf("%d unfinished, for %d microseconds so far on average\n", under_way,
        (under_way * timestamp - since) / under_way / 1000);
}
