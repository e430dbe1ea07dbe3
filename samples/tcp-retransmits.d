/* Each TCP segment that is sent again: a sign of loss, or of a peer that does not answer. */

#pragma D option quiet

BEGIN
{
    printf("%7s %-16s %-15s %5s %-15s %5s %6s %s\n", "PID", "COMMAND", "LOCAL", "PORT", "REMOTE",
        "PORT", "BYTES", "STATE");
}

tcp:::retransmit
{
    printf("%7d %-16s %-15s %5d %-15s %5d %6d %s\n", args[1]->cs_pid, args[1]->cs_execname,
        args[3]->tcps_laddr, args[3]->tcps_lport, args[3]->tcps_raddr, args[3]->tcps_rport, args[5],
        tcp_state_string[args[3]->tcps_state]);
}
