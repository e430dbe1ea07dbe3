/*
 * A datagram that got no answer while its sender waited for one. A server's socket receives before
 * it sends, so its idle waits owe nothing, and a sender of metrics never waits.
 */

#pragma D option quiet

inline int64_t LEAST = 100000000;

sched:::long-wait /arg0 >= LEAST && index(args[2]->fi_protocol, "UDP") == 0/ { @waits = count(); }

/* Optional: a resolver in an event loop shows only by asking again. */
udp:::send /args[3]->udps_rport == 53/ { @queries = count(); }

/* Closer look. */

int64_t asked[int]; /* by local port: when the oldest unanswered datagram left */
int is_server[int], timeouts[pid_t], has_packets;
string peer[int];
int64_t timed_out[id_t];

/* Optional: the datagrams. */
BEGIN { has_packets = 1; }
udp:::receive
{
    this->port = args[3]->udps_lport;
    is_server[this->port] =
        !asked[this->port] && (is_server[this->port] || peer[this->port] == NULL);
    asked[this->port] = 0;
}
udp:::send
/!is_server[args[3]->udps_lport]/
{
    this->port = args[3]->udps_lport;
    this->ns = asked[this->port] ? timestamp - asked[this->port] : 0;
    this->is_repeat = args[4]->udp_dport == 53 && this->ns >= 10 * LEAST && this->ns < 100 * LEAST;
    asked[this->port] = timestamp;
    peer[this->port] = strjoin(strjoin(args[2]->ip_daddr, ":"), lltostr(args[4]->udp_dport));
    if (this->is_repeat) {
        printf("found %d %d %d: %s asks %s\n", 0, 1, timestamp - this->ns, procname,
               peer[this->port]);
        printf("says: timed out: no UDP answer from %s in %d ns, so it asked again\n",
               peer[this->port], this->ns);
        printf("next: --why %d --from %u --to %u\n", tid, timestamp - this->ns, timestamp);
    }
}

/* Optional: without datagrams, a connected socket whose wait a timer ends. */
sched:::wakeup /!has_packets/ { timed_out[args[0]->pr_lwpid] = args[2] == WAKE_TIMER; }

sched:::long-wait
/arg0 >= LEAST && index(args[2]->fi_protocol, "UDP") == 0 && args[2]->fi_local != ""/
{
    this->port = (int)strtoll(substr(args[2]->fi_local, rindex(args[2]->fi_local, ":") + 1));
    this->began = timestamp - arg0 - arg3;
    this->is_owed = has_packets ? asked[this->port] && this->began - asked[this->port] < 10 * LEAST
                                : timed_out[tid] && args[2]->fi_remote != "";
    this->peer = has_packets && this->is_owed ? peer[this->port] : args[2]->fi_remote;
    this->asked = has_packets ? asked[this->port] : this->began;
}

sched:::long-wait
/this->is_owed/
{
    printf("found %d %d %d: %s asks %s\n", arg0, 1, this->began, procname, this->peer);
    printf("says: timed out: no UDP answer from %s in %d ns\n", this->peer, arg0);
    if (++timeouts[pid] > 1)
        printf("total: %d such waits\n", timeouts[pid]);
    printf("next: --strace --tid %d --from %u --to %u\n", tid, this->asked - 10000000,
           timestamp + 10000000);
    printf("next: --why %d --at %u\n", tid, this->began + arg0 / 2);
}

/* Optional: the stack. */
sched:::long-wait /this->is_owed/ { printf("under: %k\n", jstack()); }
