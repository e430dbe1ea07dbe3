/*
 * Processes whose resident memory keeps growing. A compiler grows too, but it works without pause
 * and then ends, so the process must sleep in between, as a server does, or be older than the
 * capture. Touching shared memory or a mapped file is no growth: the process must ask for more.
 */

#pragma D option quiet

inline int64_t LEAST_GROWTH = 32 << 20;
inline int64_t LEAST_WITHOUT_CALLS = 512 << 20;
inline int64_t MOST_AT_START = 256 << 20;
inline int LEAST_STEPS = 8;
inline int64_t STEP = 50000000;

inline int64_t resident = curpsinfo->pr_rssize * 1024;

$sampler, sched:::long-wait /pid != 0 && resident >= LEAST_GROWTH/ { @large = count(); }

/* Closer look. */

int64_t first[pid_t], most[pid_t], began[pid_t], stepped[pid_t], asked[pid_t], brk[pid_t];
int steps[pid_t], pauses[pid_t], is_young[pid_t], has_calls;

/* Optional: what it asks for. */
BEGIN { has_calls = 1; }
syscall::mmap:entry /(arg3 & MAP_ANONYMOUS) && (arg3 & MAP_PRIVATE) && arg2/ { asked[pid] += arg1; }
syscall::mprotect:entry /arg2 & PROT_WRITE/ { asked[pid] += arg1; }
syscall::mremap:entry /arg2 > arg1/ { asked[pid] += arg2 - arg1; }
syscall::brk:return
{
    asked[pid] += brk[pid] && arg0 > brk[pid] ? arg0 - brk[pid] : 0;
    brk[pid] = arg0;
}

/* Optional: new processes and programs. */
proc:::start, proc:::exec-success
{
    is_young[pid] = 1;
    began[pid] = brk[pid] = 0;
}

$sampler, sched:::long-wait
/pid != 0 && resident > 0/
{
    this->size = resident;
    if (!began[pid] || this->size < (first[pid] + most[pid]) / 2) {
        if (most[pid] - first[pid] >= LEAST_GROWTH && timestamp - stepped[pid] > 20 * STEP)
            printf("doubted: memory of %d\n", pid);
        first[pid] = most[pid] = this->size;
        began[pid] = stepped[pid] = timestamp;
        steps[pid] = pauses[pid] = asked[pid] = 0;
    }
    this->grows = this->size >= most[pid] + (1 << 20) && timestamp - stepped[pid] >= STEP;
}

$sampler, sched:::long-wait
/this->grows/
{
    most[pid] = this->size;
    stepped[pid] = timestamp;
    steps[pid]++;
    this->growth = this->size - first[pid];
    this->is_large = has_calls ? this->growth >= LEAST_GROWTH && asked[pid] >= this->growth / 2
                               : this->growth >= LEAST_WITHOUT_CALLS;
    this->is_steady = steps[pid] >= LEAST_STEPS && this->growth >= first[pid] / 4 &&
                      (pauses[pid] >= LEAST_STEPS || !is_young[pid]);
}

$sampler, sched:::long-wait
/this->is_large && this->is_steady/
{
    printf("found %d %d %d: memory of %d\n", this->growth, 1, began[pid], pid);
    printf("says: keeps growing: its resident memory rose from %d bytes to %d bytes in %d ns\n",
           first[pid], this->size, timestamp - began[pid]);
    printf("next: --pid %d -n '$sampler /pid != 0/ { @[jstack(12)] = count(); }'\n", pid);
}

/* A program that starts slowly grows step by step too, but then it stays as it is. */
$sampler, sched:::long-wait, census:::
/pid != 0 && is_young[pid] && steps[pid] >= LEAST_STEPS && most[pid] < MOST_AT_START &&
    timestamp - stepped[pid] > 20 * STEP &&
    timestamp - stepped[pid] > (stepped[pid] - began[pid]) / 2/
{
    printf("doubted: memory of %d\n", pid);
}

/* A pause counts once for each step, and a wait for the disk is none. */
sched:::long-wait /args[1]->cs_sname == 'S' && pauses[pid] < steps[pid]/ { pauses[pid]++; }

/* Optional: variables of processes that are gone. */
proc:::exit
{
    first[pid] = most[pid] = began[pid] = stepped[pid] = asked[pid] = brk[pid] = 0;
    steps[pid] = pauses[pid] = is_young[pid] = 0;
}
