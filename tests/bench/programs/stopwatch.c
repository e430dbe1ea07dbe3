/*
 * stopwatch FILE COMMAND...: if the command succeeds, writes to FILE its start on the monotonic
 * clock, its elapsed and CPU time, all in nanoseconds, and its peak memory in bytes.
 * A child's peak starts at its parent's size, so the parent has to be as small as this.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/bench/programs/command.h"

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static int64_t nanoseconds(struct timeval time)
{
    return time.tv_sec * 1000000000 + time.tv_usec * 1000;
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    int64_t start = now();
    int status = command_run(words + 2);
    int64_t elapsed = now() - start;
    if (status != 0)
        return status;

    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    FILE *file = fopen(words[1], "w");
    if (!file) {
        perror(words[1]);
        return 1;
    }
    fprintf(file, "%" PRId64 " %" PRId64 " %" PRId64 " %ld\n", start, elapsed,
            nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime), usage.ru_maxrss * 1024);
    return fclose(file) != 0;
}
