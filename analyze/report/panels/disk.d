/* Disk I/O and its nanoseconds, by device and in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

io:::start { started[arg0] = timestamp; }

io:::done
/started[arg0]/
{
    this->ns = timestamp - started[arg0];
    this->disk = args[1]->dev_statname;
    this->kind = args[0]->b_flags & B_READ ? "read" : "write";
    @bytes[this->disk, this->kind] = sum(args[0]->b_bcount);
    @operations[this->disk, this->kind] = count();
    @median[this->disk, this->kind] = percentile(this->ns, 50);
    @p99[this->disk, this->kind] = percentile(this->ns, 99);
    @latency[this->disk, this->kind] = quantize(this->ns);
    @columns[(timestamp - start) / $step] = quantize(this->ns);
    started[arg0] = 0;
}
