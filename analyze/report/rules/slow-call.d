/*
 * The slowest calls that were not idle: waits for a disk or for the kernel, for a mutex or a file
 * lock, for a connection, or for room to write. One long wait counts, and so do many shorter ones.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t SLOW = 40000000;
inline int64_t LEAST_IN_ALL = 2000000000;

int64_t slow_time[string];
int slow_count[string];
self int64_t entered;
self string synced;
this string call, file, cause;
this int64_t ns, began;

/* A parent that waits for its child to call exec is not slow itself, nor is a kernel thread. */
sched:::long-wait
/arg0 >= SLOW && !self->entered && index(args[1]->cs_call, "clone") < 0 &&
    args[1]->cs_call != "vfork"/
{
    this->call = args[1]->cs_call;
    this->operation = args[1]->cs_arg1 & 127;
    this->cause =
        args[1]->cs_sname == 'D' ? (execargs != "" ? "a disk or the kernel" : "") :
        this->call == "futex" && ((this->operation == 0 && (int)args[1]->cs_arg2 == 2) ||
                                  this->operation == 6 || this->operation == 13) ? "a mutex" :
        this->call == "flock" || this->call == "fcntl" ? "a file lock" :
        this->call == "connect" ? "a connection" :
        args[2]->fi_remote != "" &&
            (index(this->call, "write") == 0 || index(this->call, "send") == 0) ? "its reader" : "";
    this->file = args[1]->cs_fd >= 0 ? args[2]->fi_pathname : args[1]->cs_path;
    this->file = args[2]->fi_remote != "" ? args[2]->fi_remote : this->file;
    this->ns = this->cause != "" ? arg0 : 0;
    this->began = timestamp - arg0 - arg3;
}

/* Optional: a flush is often many short waits, so it is timed as a whole. */
syscall::f*sync:entry
{
    self->entered = timestamp;
    self->synced = fds[arg0].fi_pathname;
}
syscall::f*sync:return
/self->entered/
{
    this->call = probefunc;
    this->file = self->synced;
    this->cause = "a disk";
    this->began = self->entered;
    this->ns = timestamp - self->entered;
    self->entered = 0;
    self->synced = NULL;
}

sched:::long-wait, syscall::f*sync:return
/this->ns >= SLOW/
{
    this->call = this->call == "" ? "a page fault" : this->call;
    this->kind = strjoin(procname, strjoin(" in ", this->call));
    slow_time[this->kind] += this->ns;
    this->count = ++slow_count[this->kind];
    this->passes = this->ns >= LEAST || slow_time[this->kind] >= LEAST_IN_ALL;
    printf("found %d %d %d: %s\n", this->ns, this->passes, this->began, this->kind);
    if (this->file == "")
        printf("says: waited %d ns for %s, in %s\n", this->ns, this->cause, this->call);
    else
        printf("says: waited %d ns for %s, in %s(%s)\n", this->ns, this->cause, this->call,
               this->file);
    if (this->count > 1)
        printf("total: %d such waits of over %d ns took %d ns\n", this->count, SLOW,
               slow_time[this->kind]);
    printf("next: --why %d --from %u --to %u\n", tid, this->began, timestamp);
}

/* Optional: the stack. */
sched:::long-wait /this->ns >= SLOW/ { printf("under: %k\n", jstack()); }
