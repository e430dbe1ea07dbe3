/*
 * A thread that sleeps long on a socket that it connected, just after it wrote there. This needs no
 * packets, so it sees unix sockets too, and clients that give up or are still waiting.
 *
 * A client that waits for news does just the same, so the wait alone is unsure. It takes one
 * of these for a finding: the thread that answered was held up, the client timed out and did not
 * simply wait again, or the server is in no state to answer a client that still waits.
 *
 * An event loop's timer is no deadline for any one socket, so its wait goes on through such ticks.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t WORTH_A_MENTION = 50000000;
inline int64_t LEAST_UNANSWERED = 2000000000;
inline int64_t FAULT = 1LL << 60; /* added to a weight, so that no lead describes a finding */

inline int port[string address] = (int)strtoll(substr(address, rindex(address, ":") + 1));

/* Linux gives TCP clients even ports from 32768 up, and unix ones no name. */
inline int is_client[string protocol, string local, string remote] =
    remote == "" ? 0 : protocol == "UNIX-STREAM" ? local == "" :
    index(protocol, "TCP") == 0 && port[local] >= 32768 &&
        (port[remote] < 32768 || (port[local] % 2 == 0 && port[remote] % 2 == 1));

/* Of many descriptors, the recorder names only a connection that this end opened. */
inline int watches_many[string call, int count] =
    index(call, "poll") >= 0 ? index(call, "epoll") == 0 || count != 1 : index(call, "select") >= 0;

/* A busy loop has many shorter waits, and each would cost a closer look at the whole capture. */
inline int64_t worth_a_look[int is_loop] = is_loop ? LEAST : WORTH_A_MENTION;

sched:::long-wait
/args[2]->fi_remote != "" && args[1]->cs_sname == 'S' &&
    arg0 >= worth_a_look[watches_many[args[1]->cs_call, args[1]->cs_arg1]]/
{
    @waits = count();
}

/* Optional: a loop's wait that its timer cut up. */
sched:::long-wait
/(int64_t)args[1]->cs_lastsnd >= LEAST && watches_many[args[1]->cs_call, args[1]->cs_arg1]/
{
    @waits = count();
}

/* Optional: threads that are still waiting. */
census::: /pid != 0 && args[0]->cs_waited >= LEAST && args[1]->fi_remote != ""/ { @open = count(); }

/* Closer look. */

inline id_t TIMER = -1;
inline int FUTEX_PRIVATE = 128;
inline int64_t CENSUS = 500000000;   /* the most that one takes */
inline int64_t SLACK = 50000000;     /* for cs_waited, which is not exact */
inline int64_t HOUR = 3600000000000; /* a wait this long is idle, unless its request was seen */

int has_calls, faults[string], slow_count[string];
int64_t start;
id_t waker[id_t];
int64_t free_at[id_t], held_from[id_t], held_until[id_t];
int64_t counted[pid_t], unblocked[pid_t], attended[pid_t];
string name[pid_t];
pid_t listener[int]; /* by a connection's two ports, like the next */
int64_t connected[int];
self int64_t wrote, took, seen, waited, asked, since, ticked, tallied;
self int wrote_to, gave_up, may_have_asked;
self pid_t server;
self string timed_out_on, peer;
this int is_loop, is_slow, is_open, waits_again;
this int64_t ns, sent;

BEGIN { start = timestamp; }

/* Optional: the writes. They also show that a server's thread is free, and how long it was not. */
BEGIN { has_calls = 1; }
syscall::write:entry, syscall::writev:entry, syscall::sendto:entry, syscall::sendmsg:entry
/fds[arg0].fi_fs == "sockfs"/
{
    if (timestamp - free_at[tid] >= LEAST / 2 &&
        !is_client[fds[arg0].fi_protocol, fds[arg0].fi_local, fds[arg0].fi_remote]) {
        held_from[tid] = free_at[tid];
        held_until[tid] = timestamp;
    }
    self->wrote = free_at[tid] = timestamp;
    self->wrote_to = arg0;
}
syscall::read:return, syscall::readv:return, syscall::recvfrom:return, syscall::recvmsg:return
/arg0 > 0 && self->wrote/
{
    self->wrote = self->wrote_to = 0;
}

/* So do waits for work: in an event loop, on a condition that is no mutex, or for a client. */
sched:::long-wait
/has_calls && args[1]->cs_sname == 'S'/
{
    this->call = args[1]->cs_call;
    this->polls = index(this->call, "poll") >= 0 || index(this->call, "select") >= 0;
    this->reads = index(this->call, "read") == 0 || index(this->call, "recv") == 0;
    this->operation = args[1]->cs_arg1 & 127;
    if (this->call == "futex" ?
            arg0 >= WORTH_A_MENTION &&
                (this->operation == 9 || (this->operation == 0 && (int)args[1]->cs_arg2 != 2)) :
        watches_many[this->call, args[1]->cs_arg1] ? 1 :
        is_client[args[2]->fi_protocol, args[2]->fi_remote, args[2]->fi_local] ?
            this->polls || this->reads :
        args[2]->fi_remote == "" && (this->polls || index(this->call, "accept") == 0))
        free_at[tid] = timestamp - arg3;
}

/* Optional: what ended the wait. */
sched:::wakeup
{
    waker[args[0]->pr_lwpid] = args[2] == WAKE_TIMER ? TIMER :
                               has_calls && args[2] == WAKE_THREAD ? tid : 0;
}

/* A client that times out and waits again, with no new request, has not given up. */
sched:::long-wait
/self->gave_up/
{
    this->waits_again = args[2]->fi_pathname == self->timed_out_on &&
                        !(self->wrote && self->wrote_to == args[1]->cs_fd);
    this->peer = args[2]->fi_remote;
}

/* Optional: the same, if it still does. */
census:::
/pid != 0 && self->gave_up/
{
    this->waits_again = args[1]->fi_pathname == self->timed_out_on &&
                        !(self->wrote && self->wrote_to == args[0]->cs_fd);
    this->peer = args[1]->fi_remote;
}

census:::, sched:::long-wait
/pid != 0 && this->waits_again/
{
    self->gave_up = 0;
    if (--faults[this->peer] == 0)
        printf("cleared: service %s\n", this->peer);
}

/* Optional: when the socket last sent. */
sched:::long-wait { this->sent = args[1]->cs_lastsnd; }

/* A loop was idle before it sent, and also if that was long before it began to wait. */
sched:::long-wait
{
    this->is_loop = watches_many[args[1]->cs_call, args[1]->cs_arg1];
    this->began = (int64_t)(timestamp - arg0 - arg3);
    self->since = this->is_loop && this->began - self->ticked < SLACK ? self->since : this->began;
    self->ticked = this->is_loop && waker[tid] == TIMER ? timestamp : 0;
    this->ns = this->sent > 0 ? timestamp - arg3 - self->since : arg0;
    if (this->is_loop && this->sent > 0) {
        this->sent -= arg3;
        this->ns = this->sent > 2 * this->ns ? 0 : this->sent < this->ns ? this->sent : this->ns;
    }
}

sched:::long-wait
/this->ns >= worth_a_look[this->is_loop] &&
    (this->is_loop ? args[2]->fi_remote != "" &&
                         !is_client[args[2]->fi_protocol, args[2]->fi_remote, args[2]->fi_local] :
                     is_client[args[2]->fi_protocol, args[2]->fi_local, args[2]->fi_remote]) &&
    (!has_calls || (self->wrote && self->wrote_to == args[1]->cs_fd))/
{
    this->is_slow = 1;
    this->peer = args[2]->fi_remote;
    this->began = (int64_t)(timestamp - this->ns - arg3);
    this->waker = self->ticked ? 0 : waker[tid];
    this->held = held_until[this->waker] -
                 (held_from[this->waker] > this->began ? held_from[this->waker] : this->began);
    this->passes = this->ns >= LEAST &&
        (this->waker == TIMER ? has_calls || args[2]->fi_pathname != self->timed_out_on :
                                this->waker && this->held >= this->ns / 2);
    /* A loop that is not known to have asked, as on a message bus, is not to outweigh the rest. */
    this->weight = this->is_loop && this->sent <= 0 && !has_calls ? LEAST + this->ns / 1000000 :
                                                                    this->ns;
    printf("found %d %d %d: service %s\n", this->weight + this->passes * FAULT, this->passes,
           this->began, this->peer);
    if (this->waker == TIMER)
        printf("says: timed out after %d ns without an answer from %s\n", arg0, this->peer);
    else
        printf("says: waited %d ns for an answer from %s\n", this->ns, this->peer);
    if (this->passes)
        faults[this->peer]++;
    if (this->ns >= LEAST) {
        printf("unsure\n");
        slow_count[this->peer] += self->tallied != self->since;
        self->tallied = self->since;
    }
    if (this->ns >= LEAST && slow_count[this->peer] > 1)
        printf("total: %d waits took over %d ns\n", slow_count[this->peer], LEAST);
    if (this->is_loop)
        printf("next: --why %d --from %u --to %u\n", tid, this->began, timestamp);
    else
        printf("next: --why %d --at %u\n", tid, this->began + arg0 / 2);
    if (this->waker == TIMER) {
        self->timed_out_on = args[2]->fi_pathname;
        self->gave_up = this->passes;
    } else if (this->passes && self->took > this->ns * 9 / 10 && self->took < this->ns * 11 / 10) {
        printf("doubted: service %s\n", this->peer);
    }
    if (!self->ticked) {
        self->took = this->ns;
        self->wrote = self->wrote_to = 0;
    }
}

/* Optional: the stack. */
sched:::long-wait /this->is_slow/ { printf("under: %k\n", jstack()); }

/* Optional: whose the other end of a TCP connection is. A unix socket says so itself. */
tcp:::accept-established
/args[3]->tcps_local/
{
    this->ports = args[3]->tcps_rport << 16 | args[3]->tcps_lport;
    listener[this->ports] = args[1]->cs_pid;
    connected[this->ports] = timestamp;
}

/* Optional: when a server, or a child that may do its work, last ran or watched for requests. */
census:::
/pid != 0/
{
    this->call = args[0]->cs_call;
    this->watches = index(this->call, "poll") >= 0 || index(this->call, "select") >= 0 ||
                    index(this->call, "accept") == 0 || this->call == "io_uring_enter";
    this->at = (int64_t)timestamp;
    if (args[0]->cs_sname != 'R' && !(this->watches && args[0]->cs_sname == 'S'))
        this->at -= args[0]->cs_waited;
    attended[pid] = this->at > attended[pid] ? this->at : attended[pid];
    attended[ppid] = this->at > attended[ppid] ? this->at : attended[ppid];
    this->is_blocked = args[0]->cs_sname == 'T' || args[0]->cs_sname == 'D' ||
        (this->call == "futex" && (args[0]->cs_arg1 & FUTEX_PRIVATE) && args[0]->cs_arg3 == 0);
    if (!this->is_blocked || timestamp - this->at < LEAST_UNANSWERED / 2)
        unblocked[pid] = unblocked[ppid] = timestamp;
    counted[pid] = timestamp;
    name[pid] = procname;
    this->is_open = args[0]->cs_sname == 'S' && args[0]->cs_waited >= LEAST &&
                    is_client[args[1]->fi_protocol, args[1]->fi_local, args[1]->fi_remote];
    self->seen = this->is_open ? timestamp : 0;
}
census:::
/pid != 0 && this->is_open/
{
    this->is_unix = args[1]->fi_protocol == "UNIX-STREAM";
    this->ports = this->is_unix ? 0 : port[args[1]->fi_local] << 16 | port[args[1]->fi_remote];
    self->server = this->is_unix ? args[1]->fi_peerpid : listener[this->ports];
    this->has_asked = self->wrote && self->wrote_to == args[0]->cs_fd;
    this->is_unseen = !has_calls || args[0]->cs_waited > timestamp - start;
    self->may_have_asked = this->has_asked || (this->is_unseen && args[0]->cs_waited < HOUR);
    self->asked = this->has_asked ? self->wrote : connected[this->ports];
    self->waited = args[0]->cs_waited;
    self->peer = args[1]->fi_remote;
}
sched:::long-wait /self->seen/ { self->seen = 0; }
/* A census visits client and server in any order, so they are put together at the end. */
census:::unfinished
/self->seen/
{
    this->is_known = counted[self->server] > self->seen - CENSUS;
    this->is_dead = this->is_known && unblocked[self->server] < counted[self->server] - CENSUS;
    this->is_unread = this->is_known && attended[self->server] + SLACK < self->asked;
    this->passes = (this->is_dead || this->is_unread) && self->waited >= LEAST_UNANSWERED;
    this->is_open = this->passes || self->may_have_asked;
}
census:::unfinished
/this->is_open/
{
    /* A subscriber that is older than the capture is not to outweigh the waits within it. */
    this->began = self->seen - self->waited;
    printf("found %d %d %d: service %s\n",
           this->passes ? self->waited + FAULT : this->began < start ? LEAST : self->waited,
           this->passes, this->began, self->peer);
    printf("unsure\n");
    printf("says: is still waiting, after %d ns, for an answer from %s\n", self->waited,
           self->peer);
    if (this->is_dead)
        printf("detail: every thread of its server, %s %d, is stopped or blocked\n",
               name[self->server], self->server);
    else if (this->is_unread)
        printf("detail: its server, %s %d, has not run since before the request\n",
               name[self->server], self->server);
    printf("next: -s stuck\n");
}

/* Optional: its stack. */
census::: /pid != 0 && this->is_open/ { self->stack = jstack(); }
census:::unfinished /this->is_open/ { printf("under: %k\n", self->stack); }

/* Optional: threads and processes that end. */
proc:::lwp-exit
{
    waker[tid] = free_at[tid] = held_from[tid] = held_until[tid] = 0;
    counted[tid] = unblocked[tid] = attended[tid] = 0;
    self->wrote = self->wrote_to = self->took = self->gave_up = 0;
    self->since = self->ticked = self->tallied = 0;
    self->seen = self->waited = self->asked = self->may_have_asked = self->server = 0;
    name[tid] = self->timed_out_on = self->peer = NULL;
    self->stack = 0;
}
