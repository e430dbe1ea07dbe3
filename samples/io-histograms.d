/* Disk I/O: its sizes by program, and its latencies by disk. Latency includes queueing. */

#pragma D option quiet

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
