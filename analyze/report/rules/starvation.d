/*
 * Threads that were woken and then had to wait long for a CPU. Those that compute without pause
 * expect to share one, so only a thread that comes from a long sleep counts.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t SLOW = 40000000;
inline int64_t LEAST_IN_ALL = 2000000000; /* for one thread */

self int64_t throttled, lost;

/* Optional: throttling has a rule of its own. */
sched:::throttled { self->throttled = timestamp; }

sched:::long-wait
/arg3 >= SLOW && timestamp - self->throttled > arg3/
{
    self->lost += arg3;
    printf("found %d %d %d: run queue of %s\n", arg3, arg3 >= LEAST || self->lost >= LEAST_IN_ALL,
           timestamp - arg3, procname);
    printf("says: was ready to run, and waited %d ns for a CPU\n", arg3);
    if (self->lost > arg3)
        printf("total: one thread lost %d ns in such waits\n", self->lost);
    printf("next: --why %d --from %u --to %u\n", tid, timestamp - arg3, timestamp);
}

/* Optional: variables of threads that are gone. */
proc:::lwp-exit { self->throttled = self->lost = 0; }
