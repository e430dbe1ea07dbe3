/*
 * TCP connections that are refused or not answered. A client that soon gets through on the same
 * port was only trying another address, or waiting for the server to start.
 */

#pragma D option quiet

inline int64_t SHORTEST_OUTAGE = 1000000000;

int64_t began[string, int];
int refusals[string, int], resent[string, int];

tcp:::connect-refused
{
    this->name = args[1]->cs_execname;
    this->port = args[3]->tcps_rport;
    if (!began[this->name, this->port])
        began[this->name, this->port] = timestamp;
    this->began = began[this->name, this->port];
    this->count = ++refusals[this->name, this->port];
    printf("found %d %d %d: %s refused at %d since %d\n", this->count, 1, this->began, this->name,
           this->port, this->began);
    printf("by %d %d: %s\n", args[1]->cs_pid, args[1]->cs_pid, this->name);
    printf("says: was refused a connection to %s:%d\n", args[3]->tcps_raddr, this->port);
    if (this->count > 1)
        printf("detail: %d times in %d ns\n", this->count, timestamp - this->began);
    printf("next: --strace --pid %d --from %u --to %u\n", args[1]->cs_pid, timestamp - 10000000,
           timestamp + 10000000);
    printf("next: --pstree --pid %d\n", args[1]->cs_pid);
}

tcp:::connect-established
/began[args[1]->cs_execname, args[3]->tcps_rport]/
{
    this->name = args[1]->cs_execname;
    this->port = args[3]->tcps_rport;
    if (timestamp - began[this->name, this->port] < SHORTEST_OUTAGE)
        printf("cleared: %s refused at %d since %d\n", this->name, this->port,
               began[this->name, this->port]);
    began[this->name, this->port] = refusals[this->name, this->port] = 0;
}

/* Optional: the first packet is sent again only after a second without an answer. */
tcp:::retransmit
/args[3]->tcps_state == TCP_STATE_SYN_SENT/
{
    this->name = args[1]->cs_execname;
    this->port = args[3]->tcps_rport;
    this->count = ++resent[this->name, this->port];
    printf("found %d %d %d: %s unanswered at %d\n", this->count,
           this->count > 1 || args[3]->tcps_local, timestamp, this->name, this->port);
    printf("by %d %d: %s\n", args[1]->cs_pid, args[1]->cs_pid, this->name);
    printf("says: got no answer when connecting to %s:%d\n", args[3]->tcps_raddr, this->port);
    printf("detail: SYNs sent again: %d; the server's backlog is full, or packets are dropped\n",
           this->count);
    printf("next: -s tcp-retransmits\n");
}
