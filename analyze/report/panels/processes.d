/* Events of any kind, by the process that was running. */

#pragma D option quiet

::: /probeprov != "dtrace" && pid != 0/ { @events[procname, pid] = count(); }
