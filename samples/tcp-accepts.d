/* Each incoming TCP connection as its handshake ends, with the process that listens. */

#pragma D option quiet

BEGIN
{
    printf("%7s %-16s %-15s %5s %-15s %5s\n", "PID", "COMMAND", "LOCAL", "PORT", "REMOTE", "PORT");
}

tcp:::accept-established
{
    printf("%7d %-16s %-15s %5d %-15s %5d\n", args[1]->cs_pid, args[1]->cs_execname,
        args[3]->tcps_laddr, args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport);
}
