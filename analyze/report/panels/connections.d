/* Connections, refusals and retransmits, by the socket's process and its peer. */

#pragma D option quiet

tcp:::
/probename != "send" && probename != "receive"/
{
    @events[args[1]->cs_execname, probename, args[3]->tcps_raddr] = count();
}
