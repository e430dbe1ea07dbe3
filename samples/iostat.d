/*
 * A line for each busy disk, each second: completed reads and writes, their KiB, and their latency.
 * I/O is counted before the kernel merges it, so iostat(1) may show fewer and larger operations.
 */

#pragma D option quiet

BEGIN
{
    printf("%-10s %7s %7s %10s %10s %8s %8s\n", "DEVICE", "READS", "WRITES", "READ_KB",
        "WRITTEN_KB", "AVG_US", "MAX_US");
}

io:::start { started[arg0] = timestamp; }

io:::done
/started[arg0]/
{
    this->disk = args[1]->dev_statname;
    this->reads = (args[0]->b_flags & B_READ) != 0;
    this->us = (timestamp - started[arg0]) / 1000;
    @reads[this->disk] = sum(this->reads);
    @writes[this->disk] = sum(!this->reads);
    @read[this->disk] = sum(this->reads ? args[0]->b_bcount : 0);
    @written[this->disk] = sum(this->reads ? 0 : args[0]->b_bcount);
    @average[this->disk] = avg(this->us);
    @longest[this->disk] = max(this->us);
    started[arg0] = 0;
}

tick-1s, END
{
    normalize(@read, 1024);
    normalize(@written, 1024);
    printa("%-10s %@7d %@7d %@10d %@10d %@8d %@8d\n", @reads, @writes, @read, @written, @average,
        @longest);
    trunc(@reads);
    trunc(@writes);
    trunc(@read);
    trunc(@written);
    trunc(@average);
    trunc(@longest);
}
