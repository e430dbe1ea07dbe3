/* Disk I/O and its nanoseconds, by device and in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

uint64_t started[int64_t];
int64_t under_way;
uint64_t since; /* the sum of their starting times */

io:::start /!started[arg0]/ { under_way++; since += timestamp; }
io:::start /started[arg0]/ { since += timestamp - started[arg0]; }
io:::done /started[arg0]/ { under_way--; since -= started[arg0]; }

io:::start { started[arg0] = timestamp; }

io:::done
/started[arg0]/
{
    this->ns = timestamp - started[arg0];
    this->disk = args[1]->dev_statname;
    this->kind = args[0]->b_flags & B_READ ? "read" : "write";
    @bytes[this->disk, this->kind] = sum(args[0]->b_bcount);
    @operations[this->disk, this->kind] = sum(1);
    @median[this->disk, this->kind] = percentile(this->ns, 50);
    @p99[this->disk, this->kind] = percentile(this->ns, 99);
    @latency[this->disk, this->kind] = quantize(this->ns);
    @columns[(timestamp - start) / $step] = quantize(this->ns);
    started[arg0] = 0;
}

/* Only their mean time so far is known. */
END
/under_way > 0/
{
    @bytes["any", "unfinished"] = sum(0);
    @operations["any", "unfinished"] = sum(under_way);
    @median["any", "unfinished"] = percentile((under_way * timestamp - since) / under_way, 50);
}
