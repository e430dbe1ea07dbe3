/* Events of each probe. */

#pragma D option quiet

::: /probeprov != "dtrace"/ { @events[probeprov, probefunc, probename] = count(); }
