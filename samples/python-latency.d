/* How long Python functions take, in microseconds. OWN leaves out the functions that they call. */

#pragma D option quiet
#pragma D option aggsortpos=1

self int depth;
self uint64_t start[int];
self uint64_t inner[int];

python*:::function-entry
{
    self->depth++;
    self->start[self->depth] = timestamp;
}

python*:::function-return
/self->depth/
{
    this->file = basename(copyinstr(arg0));
    this->name = copyinstr(arg1);
    this->ns = timestamp - self->start[self->depth];
    @calls[this->file, this->name] = count();
    @total[this->file, this->name] = sum(this->ns);
    @own[this->file, this->name] = sum(this->ns - self->inner[self->depth]);
    @longest[this->file, this->name] = max(this->ns);
    self->start[self->depth] = 0;
    self->inner[self->depth] = 0;
    self->depth--;
    self->inner[self->depth] += self->depth ? this->ns : 0;
}

END
{
    normalize(@total, 1000);
    normalize(@own, 1000);
    normalize(@longest, 1000);
    printf("%-24s %-28s %8s %10s %10s %10s\n", "FILE", "FUNCTION", "CALLS", "TOTAL", "OWN", "LONGEST");
    printa("%-24s %-28s %@8d %@10d %@10d %@10d\n", @calls, @total, @own, @longest);
}
