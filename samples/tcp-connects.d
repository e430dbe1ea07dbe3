/* Each outgoing TCP connection that is established or refused, and the time since its first SYN. */

#pragma D option quiet

BEGIN
{
    printf("%7s %-16s %-15s %5s %8s %s\n", "PID", "COMMAND", "REMOTE", "PORT", "US", "RESULT");
}

tcp:::connect-request
{
    asked[args[1]->cs_cid] = timestamp;
    self->connection = args[1]->cs_cid;
    self->address = args[3]->tcps_raddr;
    self->port = args[3]->tcps_rport;
}

tcp:::connect-established, tcp:::connect-refused
/asked[args[1]->cs_cid]/
{
    printf("%7d %-16s %-15s %5d %8d %s\n", args[1]->cs_pid, args[1]->cs_execname,
        args[3]->tcps_raddr, args[3]->tcps_rport, (timestamp - asked[args[1]->cs_cid]) / 1000,
        probename == "connect-refused" ? "refused" : "established");
    asked[args[1]->cs_cid] = 0;
}

/* Each thread's last request, if nothing has answered it. */
census:::unfinished
/asked[self->connection]/
{
    printf("%7d %-16s %-15s %5d %8d %s\n", pid, execname, self->address, self->port,
        (timestamp - asked[self->connection]) / 1000, "unfinished");
}
