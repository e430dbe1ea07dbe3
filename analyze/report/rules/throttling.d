/* Cgroups whose threads were kept off the CPU because the group had used up its quota. */

#pragma D option quiet

inline int64_t LEAST = 200000000; /* in all */

struct victim {
    int64_t lost;
    int process, thread;
    string name;
    uint64_t began, ended; /* its last stall */
};

int64_t lost[string], lost_by[string, int];
int stalls[string];
struct victim worst[string];

sched:::throttled
{
    lost[cgroup] += arg0;
    stalls[cgroup]++;
    lost_by[cgroup, tid] += arg0;
}

/* A thread that merely woke up during a stall is throttled too. The one that lost most is named. */
sched:::throttled
/lost_by[cgroup, tid] > worst[cgroup].lost/
{
    worst[cgroup].lost = lost_by[cgroup, tid];
    worst[cgroup].process = pid;
    worst[cgroup].thread = tid;
    worst[cgroup].name = procname;
    worst[cgroup].began = timestamp - arg0;
    worst[cgroup].ended = timestamp;
}

sched:::throttled
{
    printf("found %d %d %d: throttling of %s\n", lost[cgroup], lost[cgroup] >= LEAST,
           worst[cgroup].began, cgroup);
    printf("by %d %d: %s\n", worst[cgroup].process, worst[cgroup].thread, worst[cgroup].name);
    printf("says: was throttled by the CPU limit of cgroup %s\n", cgroup);
    printf("total: the cgroup's threads lost %d ns, in %d stalls\n", lost[cgroup], stalls[cgroup]);
    printf("next: --why %d --from %u --to %u\n", worst[cgroup].thread,
           worst[cgroup].began - 1000000000, worst[cgroup].ended);
}
