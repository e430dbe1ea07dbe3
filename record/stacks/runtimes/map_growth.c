/*
 * What is new at one look was written since the look before. The file's time of change narrows that
 * for the last write: the kernel takes it from a clock that may lag, but is never ahead.
 */
#include "record/stacks/runtimes/map_growth.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"

#define BUSY_PAUSE (5 * NS_PER_MS)
#define QUIET_PAUSE (100 * NS_PER_MS)
#define UNTIL_QUIET NS_PER_SECOND
#define MOST_LAG (20 * NS_PER_MS)

enum {
    MAX_STEPS = 512
};

struct map_growth {
    int fd;
    pthread_t thread;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t closing;
    bool is_closing;
    struct stat seen;
    uint64_t looked_at, changed_at;
    struct jit_growth steps[MAX_STEPS]; /* not yet read */
    size_t step_count;
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* With no frames to name, nobody reads the steps. The older half then becomes one. */
static void add_step(struct map_growth *growth, struct jit_growth step)
{
    struct jit_growth *steps = growth->steps, *middle = &steps[MAX_STEPS / 2];
    if (growth->step_count == MAX_STEPS) {
        middle->period.after = steps->period.after;
        growth->step_count = MAX_STEPS / 2;
        memcpy(steps, middle, growth->step_count * sizeof *steps);
    }
    steps[growth->step_count++] = step;
}

static void look(struct map_growth *growth)
{
    struct stat status;
    uint64_t previous = growth->looked_at, start = clock_read(CLOCK_MONOTONIC);
    if (fstat(growth->fd, &status) != 0)
        return;
    growth->looked_at = start;
    if (status.st_size == growth->seen.st_size &&
        nanoseconds(status.st_mtim) == nanoseconds(growth->seen.st_mtim))
        return;
    uint64_t now = clock_read(CLOCK_MONOTONIC);
    uint64_t age = clock_read(CLOCK_REALTIME) - nanoseconds(status.st_mtim);
    struct jit_growth step = {(uint64_t)status.st_size, {previous, now}, previous};
    /* A file system that keeps only seconds, or a clock that was set, tells nothing. */
    if (status.st_mtim.tv_nsec != 0 && age <= now - previous) {
        step.last_after = now - age;
        step.period.before = MIN_OF(now, step.last_after + MOST_LAG);
    }
    add_step(growth, step);
    growth->seen = status;
    growth->changed_at = now;
}

static void *watch(void *context)
{
    struct map_growth *growth = context;
    pthread_mutex_lock(&growth->lock);
    while (!growth->is_closing) {
        look(growth);
        uint64_t now = clock_read(CLOCK_MONOTONIC);
        uint64_t next = now + (now - growth->changed_at < UNTIL_QUIET ? BUSY_PAUSE : QUIET_PAUSE);
        struct timespec until = {(time_t)(next / NS_PER_SECOND), (long)(next % NS_PER_SECOND)};
        pthread_cond_timedwait(&growth->closing, &growth->lock, &until);
    }
    pthread_mutex_unlock(&growth->lock);
    return NULL;
}

static void destroy(struct map_growth *growth)
{
    pthread_cond_destroy(&growth->closing);
    close(growth->fd);
    free(growth);
}

struct map_growth *map_growth_open(int fd)
{
    struct map_growth *growth = malloc(sizeof *growth);
    if (!growth) {
        close(fd);
        return NULL;
    }
    *growth = (struct map_growth){.fd = fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&growth->closing, &attributes);
    pthread_condattr_destroy(&attributes);
    look(growth);
    struct error ignored;
    if (thread_start(&growth->thread, watch, growth, &ignored))
        return growth;
    destroy(growth);
    return NULL;
}

void map_growth_close(struct map_growth *growth)
{
    if (!growth)
        return;
    pthread_mutex_lock(&growth->lock);
    growth->is_closing = true;
    pthread_cond_signal(&growth->closing);
    pthread_mutex_unlock(&growth->lock);
    pthread_join(growth->thread, NULL);
    destroy(growth);
}

bool map_growth_watches(const struct map_growth *growth, int fd)
{
    struct stat ours, theirs;
    return growth && fstat(growth->fd, &ours) == 0 && fstat(fd, &theirs) == 0 &&
           ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev;
}

/* The steps are copied, so that the watching goes on while a large file is read. */
bool map_growth_read(struct map_growth *growth, struct jit_map *map)
{
    struct jit_growth steps[MAX_STEPS];
    pthread_mutex_lock(&growth->lock);
    look(growth);
    size_t count = growth->step_count;
    memcpy(steps, growth->steps, count * sizeof *steps);
    growth->step_count = 0;
    pthread_mutex_unlock(&growth->lock);
    for (size_t i = 0; i < count; i++)
        jit_map_update(map, growth->fd, &steps[i]);
    return count > 0;
}
