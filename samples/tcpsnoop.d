/*
 * Each TCP segment that carries data, with the process whose socket it is. Loopback traffic shows
 * twice, once at each end. A network card that cuts or joins segments makes them look large.
 */

#pragma D option quiet
#pragma D option defaultargs

/* With the argument 1, each line starts with its time. Without it, no wall clock is needed. */
inline int64_t NOW = $1 ? walltimestamp : 0;

BEGIN /$1/ { printf("%-27s ", "TIME"); }
BEGIN
{
    printf("%7s %-16s %-15s %5s %2s %-15s %5s %7s\n", "PID", "COMMAND", "LOCAL", "PORT", "",
        "REMOTE", "PORT", "BYTES");
}

/* pid and execname would name whichever thread the packet interrupted. */
tcp:::send, tcp:::receive
/args[2]->ip_plength > args[4]->tcp_offset/
{
    if ($1)
        printf("%Y.%06d ", NOW, NOW / 1000 % 1000000);
    printf("%7d %-16s %-15s %5d %2s %-15s %5d %7d\n", args[1]->cs_pid, args[1]->cs_execname,
        args[3]->tcps_laddr, args[3]->tcps_lport, probename == "send" ? "->" : "<-",
        args[3]->tcps_raddr, args[3]->tcps_rport, args[2]->ip_plength - args[4]->tcp_offset);
}
