/*
 * A child that still sleeps at the end, while its parent waits for it alone.
 *
 * It has hung if it started during the capture and has done next to nothing since but wait for a
 * pipe or a terminal, as a command does that asks for a password. The commands of a pipeline wait
 * for each other, and a server polls, so neither counts. Any other such sleep is only a lead.
 */

#pragma D option quiet

inline int64_t LEAST = 2000000000;

inline int is_reading[string call] = call == "read" || call == "readv" || call == "splice";
inline int is_opening[string call] = call == "open" || call == "openat";
inline int is_resting[string call] =
    call == "nanosleep" || call == "clock_nanosleep" || call == "pause";

census:::
/pid != 0 && args[0]->cs_waited >= LEAST &&
    (is_reading[args[0]->cs_call] || is_opening[args[0]->cs_call] || is_resting[args[0]->cs_call])/
{
    @asleep = count();
}

/* Closer look. */

int64_t born[pid_t], counted[pid_t], waiting_at[pid_t], lively_at[pid_t];
pid_t only_child[pid_t]; /* -1 if there are several */
string name[pid_t];
self int64_t seen, waited;
self int has_hung;
self string call, file;

/* Optional: ages. */
proc:::start { born[pid] = timestamp; }
proc:::exit
{
    born[pid] = counted[pid] = waiting_at[pid] = lively_at[pid] = only_child[pid] = 0;
    name[pid] = NULL;
}

/* A census visits parent and child in any order, so they are put together only at the end. */
census::: /pid != 0 && args[0]->cs_waited < LEAST/ { lively_at[pid] = timestamp; }
census:::
/pid != 0 && args[0]->cs_sname == 'S' && index(args[0]->cs_call, "wait") == 0/
{
    waiting_at[pid] = timestamp;
    name[pid] = procname;
}

census:::
/pid != 0 && tid == pid/
{
    only_child[ppid] = timestamp - counted[ppid] < LEAST / 2 && only_child[ppid] != pid ? -1 : pid;
    counted[ppid] = timestamp;
    this->call = args[0]->cs_call;
    this->sleeps = args[0]->cs_sname == 'S' && args[0]->cs_waited >= LEAST &&
                   (is_reading[this->call] || is_opening[this->call] || is_resting[this->call]);
    self->seen = this->sleeps ? timestamp : 0;
}

census:::
/pid != 0 && this->sleeps/
{
    self->waited = args[0]->cs_waited;
    self->call = this->call;
    self->file = args[0]->cs_fd >= 0 ? args[1]->fi_pathname : args[0]->cs_path;
    self->has_hung = born[pid] && self->waited >= (timestamp - born[pid]) / 2 &&
                     (is_opening[this->call] || args[1]->fi_fs == "pipefs" ||
                      index(self->file, "/dev/pts/") == 0 || index(self->file, "/dev/tty") == 0);
}

/* Optional: a sleep that ends was no hang. */
sched:::long-wait /self->seen/ { self->seen = 0; }

/* Neither has a thread at work, and the child has no child of its own to wait for. */
census:::unfinished
/self->seen && only_child[ppid] == pid/
{
    this->census = self->seen - LEAST / 2;
    this->is_found = waiting_at[ppid] > this->census && counted[pid] < this->census &&
                     lively_at[pid] < this->census && lively_at[ppid] < this->census;
}

census:::unfinished
/this->is_found/
{
    printf("found %d %d %d: thread %d\n", self->waited, self->has_hung, self->seen - self->waited,
           tid);
    printf("says: is still in %s(%s) after %d ns, and %s %d waits for it to end\n", self->call,
           self->file, self->waited, name[ppid], ppid);
    printf("detail: command: %s\n", execargs);
    printf("next: --pstree --pid %d\n", ppid);
    printf("next: -s stuck --pid %d\n", pid);
}

/* Optional: its stack. */
census::: /pid != 0 && this->sleeps/ { self->stack = jstack(); }
census:::unfinished /this->is_found/ { printf("under: %k\n", self->stack); }
