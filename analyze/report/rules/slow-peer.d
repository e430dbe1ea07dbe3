/*
 * A thread that sleeps long on a socket that it connected, just after it wrote there. This needs no
 * packets, so it sees unix sockets too, and clients that give up or are still waiting.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t WORTH_A_MENTION = 50000000;
inline int64_t LEAST_UNANSWERED = 2000000000;

inline int port[string address] = (int)strtoll(substr(address, rindex(address, ":") + 1));

/* Linux gives TCP clients even ports from 32768 up, and unix ones no name. */
inline int is_client[string protocol, string local, string remote] =
    remote == "" ? 0 : protocol == "UNIX-STREAM" ? local == "" :
    index(protocol, "TCP") == 0 && port[local] >= 32768 &&
        (port[remote] < 32768 || (port[local] % 2 == 0 && port[remote] % 2 == 1));

sched:::long-wait
/arg0 >= WORTH_A_MENTION && args[2]->fi_remote != "" && args[1]->cs_sname == 'S'/
{
    @waits = count();
}

/* Optional: threads that are still waiting. */
census::: /pid != 0 && args[0]->cs_waited >= LEAST && args[1]->fi_remote != ""/ { @open = count(); }

/* Closer look. */

int has_calls, timed_out[id_t], slow_count[string];
self int64_t wrote, took;
this int is_open;
self int wrote_to, is_unanswered;

/* Optional: without the writes, a subscriber that waits for news looks the same. */
BEGIN { has_calls = 1; }
syscall::write:entry, syscall::writev:entry, syscall::sendto:entry, syscall::sendmsg:entry
/fds[arg0].fi_fs == "sockfs"/
{
    self->wrote = timestamp;
    self->wrote_to = arg0;
}
syscall::read:return, syscall::readv:return, syscall::recvfrom:return, syscall::recvmsg:return
/arg0 > 0 && self->wrote/
{
    self->wrote = self->wrote_to = self->is_unanswered = 0;
}
syscall::connect:entry { self->is_unanswered = 1; }

/* Optional: whether a timer ended the wait. */
sched:::wakeup { timed_out[args[0]->pr_lwpid] = args[2] == WAKE_TIMER; }

sched:::long-wait
/arg0 >= WORTH_A_MENTION &&
    is_client[args[2]->fi_protocol, args[2]->fi_local, args[2]->fi_remote] &&
    (!has_calls || (self->wrote && self->wrote_to == args[1]->cs_fd))/
{
    this->is_slow = 1;
    this->peer = args[2]->fi_remote;
    this->began = timestamp - arg0 - arg3;
    this->is_periodic = self->took > arg0 * 9 / 10 && self->took < arg0 * 11 / 10 &&
                        !timed_out[tid];
    printf("found %d %d %d: service %s\n", arg0, arg0 >= LEAST && (has_calls || timed_out[tid]),
           this->began, this->peer);
    if (timed_out[tid])
        printf("says: timed out after %d ns without an answer from %s\n", arg0, this->peer);
    else
        printf("says: waited %d ns for an answer from %s\n", arg0, this->peer);
    if (arg0 >= LEAST && ++slow_count[this->peer] > 1)
        printf("total: %d waits took over %d ns\n", slow_count[this->peer], LEAST);
    printf("next: --why %d --at %u\n", tid, this->began + arg0 / 2);
    if (this->is_periodic)
        printf("doubted: service %s\n", this->peer);
    self->took = arg0;
    self->wrote = self->wrote_to = 0;
}

/* Optional: the stack. */
sched:::long-wait /this->is_slow/ { printf("under: %k\n", jstack()); }

/* Optional: an open request may be one for news, unless it is a connection's first. */
census:::
/pid != 0 && args[0]->cs_waited >= LEAST && self->wrote && self->wrote_to == args[0]->cs_fd &&
    is_client[args[1]->fi_protocol, args[1]->fi_local, args[1]->fi_remote]/
{
    this->is_open = 1;
    printf("found %d %d %d: service %s\n", args[0]->cs_waited,
           self->is_unanswered && args[0]->cs_waited >= LEAST_UNANSWERED, self->wrote,
           args[1]->fi_remote);
    printf("says: is still waiting, after %d ns, for an answer from %s\n", args[0]->cs_waited,
           args[1]->fi_remote);
    printf("next: -s stuck\n");
}

/* Optional: its stack. */
census::: /pid != 0 && this->is_open/ { printf("under: %k\n", jstack()); }
