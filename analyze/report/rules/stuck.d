/*
 * Threads that are still blocked, or that stayed so until they were killed.
 *
 * Most blocked threads are idle, so only these waits count: for a mutex or a file lock, for the
 * kernel or a disk, for room in a pipe or a socket, and being stopped. Other locks, such as
 * Python's, look like idle waits. They count once every thread of the process waits for another.
 */

#pragma D option quiet

inline int64_t LEAST = 1000000000;
inline int64_t WORTH_A_MENTION = 200000000;

inline int FUTEX_PRIVATE = 128;

/* glibc and Rust mark a contended mutex with 2. Operations 6 and 13 take one that inherits priority. */
inline int is_mutex[int operation, int value] =
    ((operation & 127) == 0 && value == 2) || (operation & 127) == 6 || (operation & 127) == 13;

int64_t visited[pid_t], shortest[pid_t], address[pid_t];
int threads[pid_t], waiters[pid_t], has_two_locks[pid_t], is_explained[pid_t];
self string call, file;
self int64_t waited, woke, arg0, arg1, arg2, arg3;
self char state;
this int is_seen, is_killed;

census:::
/pid != 0 && args[0]->cs_rss > 0/
{
    this->is_seen = 1;
    self->call = args[0]->cs_call;
    self->state = args[0]->cs_sname;
    self->waited = args[0]->cs_sname == 'R' ? 0 : args[0]->cs_waited;
    self->file = args[0]->cs_fd >= 0 ? args[1]->fi_pathname : args[0]->cs_path;
    self->arg0 = args[0]->cs_arg0;
    self->arg1 = args[0]->cs_arg1;
    self->arg2 = args[0]->cs_arg2;
    self->arg3 = args[0]->cs_arg3;
}

/* Optional: a wait that ends was not stuck, unless a fatal signal is what ends it. */
sched:::long-wait
/arg0 >= WORTH_A_MENTION/
{
    printf("cleared: thread %d\n", tid);
    if (args[1]->cs_call == "futex")
        printf("cleared: threads of %d\n", pid);
    self->woke = timestamp;
    self->call = args[1]->cs_call;
    self->state = args[1]->cs_sname;
    self->waited = arg0;
    self->file = args[1]->cs_fd >= 0 ? args[2]->fi_pathname : args[1]->cs_path;
    self->arg0 = args[1]->cs_arg0;
    self->arg1 = args[1]->cs_arg1;
    self->arg2 = args[1]->cs_arg2;
    self->arg3 = args[1]->cs_arg3;
}
proc:::signal-handle
/arg2 == 0 && (arg0 == SIGKILL || arg0 == SIGTERM || arg0 == SIGABRT || arg0 == SIGALRM)/
{
    this->is_seen = this->is_killed = 1;
    self->waited = timestamp - self->woke < 50000000 ? self->waited : 0;
}

census:::, proc:::signal-handle
/pid != 0 && this->is_seen/
{
    this->call = self->call == NULL ? "" : self->call;
    this->sleeps_for_good = self->waited >= LEAST && this->call == "futex" && self->arg3 == 0;
    this->what =
        self->waited < WORTH_A_MENTION ? "" :
        self->state == 'T' ? "stopped by a signal" :
        self->state == 'D' && index(this->call, "clone") < 0 && this->call != "vfork" ?
            "in an uninterruptible wait" :
        this->call == "futex" && is_mutex[self->arg1, self->arg2] ? "waiting for a mutex" :
        this->call == "flock" || this->call == "fcntl" ? "waiting for a file lock" :
        this->call == "connect" ? "waiting to connect" :
        index(this->call, "write") == 0 || index(this->call, "send") == 0 ?
            "waiting for its reader to make room" : "";
    if (timestamp - visited[pid] > LEAST / 2) {
        threads[pid] = waiters[pid] = has_two_locks[pid] = is_explained[pid] = address[pid] = 0;
        shortest[pid] = self->waited;
    }
    visited[pid] = timestamp;
    threads[pid]++;
    waiters[pid] += this->sleeps_for_good;
    is_explained[pid] |= this->what != "";
    shortest[pid] = self->waited < shortest[pid] ? self->waited : shortest[pid];
    if (this->sleeps_for_good && (self->arg1 & FUTEX_PRIVATE)) {
        has_two_locks[pid] |= address[pid] && address[pid] != self->arg0;
        address[pid] = self->arg0;
    }
    this->is_deadlock = waiters[pid] == threads[pid] && has_two_locks[pid] && !is_explained[pid];
    if (threads[pid] > 1 && !this->is_deadlock)
        printf("cleared: threads of %d\n", pid);
    if (this->what == "" && !this->is_killed)
        printf("cleared: thread %d\n", tid);
}

census:::, proc:::signal-handle
/pid != 0 && this->what != "" && (self->state != 'T' || tid == pid)/
{
    printf("found %d %d %d: thread %d\n", self->waited, self->waited >= LEAST, timestamp, tid);
    printf("says: %s %s for %d ns\n", this->is_killed ? "was killed while stuck," : "is stuck:",
           this->what, self->waited);
    if (this->call == "futex")
        printf("detail: in futex(%s)\n", lltostr(self->arg0, 16));
    else if (this->call != "")
        printf("detail: in %s(%s)\n", this->call, self->file);
    if (self->state == 'T')
        printf("next: --pstree --pid %d\n", pid);
    else if (this->call != "futex" && !this->is_killed)
        printf("next: -s stuck\n");
}

census:::, proc:::signal-handle
/pid != 0 && this->is_deadlock/
{
    printf("found %d %d %d: threads of %d\n", shortest[pid], 1, timestamp, pid);
    printf("says: %s deadlocked: all its %d threads have waited for locks for %d ns\n",
           this->is_killed ? "was killed while" : "is", threads[pid], shortest[pid]);
}

/* Optional: stacks. */
census:::, proc:::signal-handle
/pid != 0 && (this->is_deadlock || (this->what != "" && self->state != 'T'))/
{
    printf("under: %k\n", ustack());
    if (this->is_killed)
        printf("next: --pid %d -n 'sched:::long-wait { @[tid, ustack()] = sum(arg0); }'\n", pid);
    else
        printf("next: -s stuck --pid %d\n", pid);
}

/* Optional: variables of threads that are gone. */
proc:::lwp-exit
{
    self->waited = self->woke = self->arg0 = self->arg1 = self->arg2 = self->arg3 = self->state = 0;
    self->call = self->file = NULL;
}
