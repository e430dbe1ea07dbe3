/* A thread that tries again and again to open a file that is missing or forbidden, and no other. */

#pragma D option quiet

inline int LEAST_TRIES = 20;

inline int is_denied = errno == ENOENT || errno == EACCES || errno == EPERM || errno == EROFS;

syscall::openat:return /is_denied/ { @failures[tid, errno] = count(); }
END { normalize(@failures, LEAST_TRIES); }

/* Closer look. */

self string path, failed_path;
self int tries;
self int64_t began;

syscall::openat:entry { self->path = copyinstr(arg1); }

syscall::openat:return
/!is_denied || self->path != self->failed_path/
{
    self->failed_path = is_denied ? self->path : NULL;
    self->began = is_denied ? timestamp : 0;
    self->tries = 0;
}

/* Monitors poll /proc for processes that may be gone. */
syscall::openat:return
/is_denied && self->path != NULL && ++self->tries >= LEAST_TRIES/
{
    printf("found %d %d %d: %s opens %s\n", self->tries,
           errno != ENOENT || index(self->path, "/proc/") != 0, self->began, procname, self->path);
    printf("says: failed %d times in a row to open %s: %s\n", self->tries, self->path,
           strerrorname(errno));
    printf("next: --strace --tid %d --from %u --to %u\n", tid, self->began - 5000000,
           self->began + 20000000);
}

syscall::openat:return { self->path = NULL; }

/* Optional: variables of threads that are gone. */
proc:::lwp-exit { self->failed_path = NULL; self->began = self->tries = 0; }
