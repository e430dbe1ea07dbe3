/* Cgroups whose threads were kept off the CPU because the group had used up its quota. */

#pragma D option quiet

inline int64_t LEAST = 200000000; /* in all */

int64_t lost[string];
int stalls[string];

sched:::throttled
{
    lost[cgroup] += arg0;
    stalls[cgroup]++;
    printf("found %d %d %d: throttling of %s\n", lost[cgroup], lost[cgroup] >= LEAST,
           timestamp - arg0, cgroup);
    printf("says: was throttled by the CPU limit of cgroup %s\n", cgroup);
    printf("total: the cgroup's threads lost %d ns, in %d stalls\n", lost[cgroup], stalls[cgroup]);
    printf("next: --why %d --from %u --to %u\n", tid, timestamp - arg0 - 1000000000, timestamp);
}
