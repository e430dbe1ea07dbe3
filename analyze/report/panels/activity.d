/* Events of each provider, in columns of $step nanoseconds. */

#pragma D option quiet

BEGIN { start = timestamp; }

:::
/probeprov != "dtrace"/
{
    @events[probeprov] = count();
    @columns[probeprov, (timestamp - start) / $step] = count();
}
