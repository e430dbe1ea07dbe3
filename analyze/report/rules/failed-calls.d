/*
 * System calls that fail for want of a resource, and bursts of other errors. Programs try many
 * things that they expect to fail, so an error that is not listed here never counts.
 */

#pragma D option quiet

inline int LEAST_BURST = 100;
inline int64_t LONGEST_PAUSE = 1000000000; /* within a burst */

inline int starts_thread = probefunc == "clone" || probefunc == "clone3" || probefunc == "fork" ||
    probefunc == "vfork";
inline int moves_data = probefunc == "read" || probefunc == "write" || probefunc == "writev" ||
    probefunc == "sendto" || probefunc == "sendmsg" || probefunc == "sendfile" ||
    probefunc == "recvfrom" || probefunc == "recvmsg";

/* What one failure counts toward a burst. Clients often hang up, so that counts least. */
inline int gravity =
    errno == ENOSPC || errno == EDQUOT || errno == EMFILE || errno == ENFILE || errno == ESTALE ||
    errno == EFBIG || (starts_thread && (errno == EAGAIN || errno == ENOMEM)) ||
    ((probefunc == "connect" || moves_data) && errno == ETIMEDOUT) ||
    ((probefunc == "fsync" || probefunc == "fdatasync" || probefunc == "pread64" ||
      probefunc == "pwrite64") && errno == EIO) ? LEAST_BURST :
    probefunc == "mmap" ? (errno == ENOMEM) * LEAST_BURST / 10 :
    (probefunc == "connect" || probefunc == "bind" || moves_data) &&
    (errno == ECONNREFUSED || errno == EHOSTUNREACH || errno == ENETUNREACH || errno == EPERM ||
     errno == EACCES || errno == EADDRNOTAVAIL || errno == EADDRINUSE || errno == ENOBUFS ||
     errno == EMSGSIZE || errno == EBADF || errno == EIO) ? LEAST_BURST / 10 :
    moves_data && (errno == EPIPE || errno == ECONNRESET);

syscall:::return
/errno != 0 && (errno != EAGAIN || starts_thread) && gravity/
{
    @gravity[pid, probefunc, errno] = sum(gravity);
}

END { normalize(@gravity, LEAST_BURST); }

/* Closer look. */

int64_t began[pid_t, string], latest[pid_t, string];
int failures[pid_t, string];
self string object;
self int is_tcp;

/* Optional: what the call was about. */
syscall::openat:entry { self->object = copyinstr(arg1); }

/* Optional: likewise. */
syscall::write:entry, syscall::writev:entry, syscall::pwrite64:entry, syscall::f*sync:entry
{
    self->object = fds[arg0].fi_pathname;
}

/* Optional: refusals over TCP have a rule of their own. */
syscall::connect:entry { self->is_tcp = index(fds[arg0].fi_protocol, "TCP") == 0; }

/* Trying one address after another is no burst. */
syscall::connect:return, syscall::bind:return
/errno == 0 || errno == EINPROGRESS/
{
    latest[pid, probefunc] = 0;
}

syscall:::return
/errno != 0 && gravity && !(errno == ECONNREFUSED && self->is_tcp)/
{
    if (timestamp - latest[pid, probefunc] > LONGEST_PAUSE) {
        began[pid, probefunc] = timestamp;
        failures[pid, probefunc] = 0;
    }
    latest[pid, probefunc] = timestamp;
    this->count = ++failures[pid, probefunc];
    this->began = began[pid, probefunc];
    this->weight = this->count * gravity;
}

syscall:::return
/this->weight >= LEAST_BURST/
{
    printf("found %d %d %d: %s %s %d\n", this->weight, 1, this->began, procname, probefunc, errno);
    printf("says: got %s (%s) from %s\n", strerrorname(errno), strerror(errno), probefunc);
    if (this->count > 1)
        printf("detail: %d times in %d ns\n", this->count, timestamp - this->began);
    if (self->object != NULL)
        printf("detail: on %s\n", self->object);
    printf("next: --strace --pid %d --from %u --to %u\n", pid, this->began - 20000000,
           this->began + 5000000);
}

syscall::openat:return, syscall::write:return, syscall::writev:return, syscall::pwrite64:return,
syscall::f*sync:return, syscall::connect:return
{
    self->object = NULL;
    self->is_tcp = 0;
}
