/*
 * Processes whose descriptors keep growing. A new descriptor gets the lowest free number, so the
 * numbers tell how many are held. A server that takes many connections at once is not leaking: the
 * growth must go on over time, or come from opening one file again and again.
 */

#pragma D option quiet

inline int LEAST_GROWTH = 40;
inline int LEAST_STEPS = 10;
inline int64_t STEP = 50000000;
inline int LEAST_BETWEEN_CENSUSES = 200;

syscall::openat:return, syscall::socket:return, syscall::accept*:return, syscall::dup:return,
syscall::eventfd2:return, syscall::epoll_create1:return, census:::
/pid != 0 && probeprov == "syscall" && arg0 >= LEAST_GROWTH/
{
    @high = count();
}

/* Optional: counts of descriptors. */
census::: /pid != 0 && args[0]->cs_nfds >= LEAST_BETWEEN_CENSUSES/ { @many = count(); }

/* Closer look. */

int first[pid_t], highest[pid_t], steps[pid_t], repeats[pid_t], counted[pid_t], is_of_files[pid_t];
int64_t began[pid_t], stepped[pid_t], counted_at[pid_t];
int64_t grew[pid_t], grew_before[pid_t]; /* the last two times */
string top[pid_t], kept[pid_t]; /* what has the highest number, and the one below it */
self string path;

/* Optional: which file. */
syscall::openat:entry { self->path = copyinstr(arg1); }

/* Optional: each new descriptor. */
syscall::openat:return, syscall::socket:return, syscall::accept*:return, syscall::dup:return,
syscall::eventfd2:return, syscall::epoll_create1:return
/arg0 > 2/
{
    if (!began[pid] || arg0 < (first[pid] + highest[pid]) / 2) {
        if (highest[pid] - first[pid] >= LEAST_GROWTH)
            printf("cleared: descriptors of %d\n", pid);
        first[pid] = highest[pid] = arg0;
        began[pid] = stepped[pid] = timestamp;
        steps[pid] = repeats[pid] = 0;
    }
    this->grows = arg0 > highest[pid];
    this->kept = top[pid] == NULL ? "" : top[pid];
    if (arg0 >= highest[pid])
        top[pid] = probefunc == "openat" && self->path != NULL ? self->path
                                                               : strjoin(probefunc, "()");
    self->path = NULL;
}
syscall::openat:return, syscall::socket:return, syscall::accept*:return, syscall::dup:return,
syscall::eventfd2:return, syscall::epoll_create1:return
/this->grows/
{
    highest[pid] = arg0;
    this->is_file = index(this->kept, "()") < 0;
    repeats[pid] += this->is_file && this->kept == kept[pid];
    is_of_files[pid] = this->is_file && repeats[pid] < LEAST_GROWTH / 2;
    kept[pid] = this->kept;
    if (timestamp - stepped[pid] >= STEP) {
        steps[pid]++;
        stepped[pid] = timestamp;
    }
    if (arg0 - first[pid] >= LEAST_GROWTH &&
        (steps[pid] >= LEAST_STEPS || repeats[pid] >= LEAST_GROWTH / 2)) {
        printf("found %d %d %d: descriptors of %d\n", arg0 - first[pid], 1, began[pid], pid);
        printf("says: is leaking descriptors: they grew from %d to %d in %d ns\n", first[pid] + 1,
               arg0 + 1, timestamp - began[pid]);
        printf("detail: the latest that stayed open is %s\n",
               this->is_file ? this->kept : strjoin("from ", this->kept));
        printf("next: --strace --pid %d --from %u --to %u\n", pid, grew_before[pid] - 1000,
               timestamp + 1000000);
    }
    grew_before[pid] = grew[pid];
    grew[pid] = timestamp;
}

/* Optional: a leak too slow for that, or in a capture without system calls. */
census:::
/pid != 0 && tid == pid/
{
    if (!counted_at[pid]) {
        counted[pid] = args[0]->cs_nfds;
        counted_at[pid] = timestamp;
    }
    this->growth = args[0]->cs_nfds - counted[pid];
    if (this->growth >= LEAST_BETWEEN_CENSUSES && highest[pid] < counted[pid] + this->growth / 2) {
        printf("found %d %d %d: descriptors of %d\n", this->growth, this->growth >= counted[pid],
               counted_at[pid], pid);
        printf("says: is leaking descriptors: they grew from %d to %d in %d ns\n", counted[pid],
               args[0]->cs_nfds, timestamp - counted_at[pid]);
    }
}

/* Optional: a linker holds many different files, and then it is done. */
proc:::exit
{
    if (is_of_files[pid] && arg0 == CLD_EXITED && arg1 == 0)
        printf("doubted: descriptors of %d\n", pid);
    first[pid] = highest[pid] = steps[pid] = repeats[pid] = counted[pid] = is_of_files[pid] = 0;
    began[pid] = stepped[pid] = counted_at[pid] = grew[pid] = grew_before[pid] = 0;
    top[pid] = kept[pid] = NULL;
}
