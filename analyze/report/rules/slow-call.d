/*
 * The slowest calls that were not idle: waits for a disk or for the kernel, for a mutex or a file
 * lock, for a connection, or for room to write. One long wait counts, and so do many shorter ones.
 * A command in a pipeline is meant to be held back by its reader, so that is only a lead.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t SLOW = 40000000;
inline int64_t LEAST_IN_ALL = 2000000000;

inline int64_t STUCK = 1000000000;

int64_t slow_time[string], signalled[pid_t];
int slow_count[string], is_command[pid_t];
self int64_t entered;
self string synced;
this string call, file, cause;
this int64_t ns, began;
this int is_pipe, is_paced, may_be_lock;

/* Optional: a wait that it took a signal to end belongs to the rule for stuck threads. */
proc:::signal-send
/args[2] == SIGKILL || args[2] == SIGTERM || args[2] == SIGABRT || args[2] == SIGALRM/
{
    signalled[args[1]->pr_pid] = timestamp;
}

/* Optional: a process that is older than the capture is taken for a service. */
proc:::create { is_command[args[0]->pr_pid] = 1; }
proc:::exit { is_command[pid] = signalled[pid] = 0; }

/* A parent that waits for its child to call exec is not slow itself, nor is a kernel thread. */
sched:::long-wait
/arg0 >= SLOW && !self->entered && index(args[1]->cs_call, "clone") < 0 &&
    args[1]->cs_call != "vfork" &&
    (arg0 < STUCK || timestamp - arg3 - signalled[pid] + 5000000 >= 55000000)/
{
    this->call = args[1]->cs_call;
    this->is_pipe = args[2]->fi_fs == "pipefs" && arg0 >= LEAST;
    this->is_paced = this->is_pipe && args[1]->cs_fd != 2 && is_command[pid];
    this->operation = args[1]->cs_arg1 & 127;
    this->cause =
        args[1]->cs_sname == 'D' ? (execargs != "" ? "a disk or the kernel" : "") :
        this->call == "futex" && ((this->operation == 0 && (int)args[1]->cs_arg2 == 2) ||
                                  this->operation == 6 || this->operation == 13) ? "a mutex" :
        this->call == "flock" || this->call == "fcntl" ? "a file lock" :
        this->call == "connect" ? "a connection" :
        (args[2]->fi_remote != "" || this->is_pipe) &&
            (index(this->call, "write") == 0 || index(this->call, "send") == 0) ? "its reader" : "";
    this->file = args[1]->cs_fd >= 0 ? args[2]->fi_pathname : args[1]->cs_path;
    this->file = args[2]->fi_remote != "" ? args[2]->fi_remote : this->file;
    this->ns = this->cause != "" ? arg0 : 0;
    this->began = timestamp - arg0 - arg3;
    this->may_be_lock = this->call == "futex" && this->cause == "" &&
                        (args[1]->cs_arg3 == 0 || procname == "java"); /* a JVM's are timed */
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
    this->passes = !this->is_paced &&
                   (this->ns >= LEAST || slow_time[this->kind] >= LEAST_IN_ALL);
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

/* Optional: the stack, and the locks that only it tells from idle waits. */
sched:::long-wait /this->ns >= SLOW/ { printf("under: %k\n", jstack()); }
sched:::long-wait
/this->may_be_lock && arg0 >= LEAST/
{
    printf("found %d %d %d: lock %d of %d\n", arg0, 1, this->began, args[1]->cs_arg0, pid);
    printf("says: waited %d ns for a lock\n", arg0);
    printf("under: %k\n", jstack());
    printf("only: %s %s\n", "*.py`*PyThread_acquire_lock* *pthread_rwlock_*lock*",
           "*Mutex*lock_contended* *ObjectMonitor::enter* *locks.Reentrant*Lock.lock*");
    printf("unless: threading.py`* thread.py`* queue*.py`* pool.py`* handlers.py`*\n");
    printf("unless: *_queue.cpython* *_queue_SimpleQueue_get*\n");
    printf("next: --why %d --from %u --to %u\n", tid, this->began, timestamp);
}
