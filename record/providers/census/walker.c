#include "record/providers/census/walker.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"

/*
 * A census describes one moment, so it does not wait long for a drain that has stalled. The events
 * that then find no room are counted as lost, like any others.
 */
enum {
    MOST_NAPS = 1000
};

struct census_walker {
    struct machine *machine;
    uint64_t *reason;
    int link_fd;
    uint32_t enabled; /* a bit for each enum census_reason */
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t requested;
    uint64_t taken_by;
    bool has_closed; /* the closing census has been asked for */
    bool is_ending;
};

/*
 * Once the probes have stopped, the census's events take their time from `stop_time`. Moving it on
 * lets the drain pass the events so far, while the capture grows longer by only a nanosecond.
 */
static void step_stopped_clock(struct shared_words *shared)
{
    if (__atomic_load_n(&shared->stop_time, __ATOMIC_SEQ_CST) != 0)
        __atomic_add_fetch(&shared->stop_time, 1, __ATOMIC_SEQ_CST);
}

/* The program writes one byte for each thread in scope, so each read visits one. */
static void walk(struct census_walker *walker, enum census_reason reason)
{
    *walker->reason = reason;
    int fd = bpf_iter_create(walker->link_fd);
    if (fd < 0) {
        struct ring *first = (struct ring *)walker->machine->rings.memory;
        __atomic_add_fetch(&first->lost, 1, __ATOMIC_SEQ_CST);
        return;
    }
    for (int naps = 0; !__atomic_load_n(&walker->is_ending, __ATOMIC_RELAXED);) {
        for (; naps < MOST_NAPS && !rings_have_room(&walker->machine->rings); naps++)
            nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
        if (naps < MOST_NAPS)
            naps = 0;
        char visited;
        ssize_t got = read(fd, &visited, 1);
        step_stopped_clock(walker->machine->shared);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            break;
    }
    close(fd);
}

static void *serve(void *context)
{
    struct census_walker *walker = context;
    pthread_mutex_lock(&walker->lock);
    while (!walker->is_ending) {
        if (walker->requested == 0) {
            walker->taken_by = identity_now(&walker->machine->identity);
            pthread_cond_wait(&walker->changed, &walker->lock);
            continue;
        }
        enum census_reason reason = (enum census_reason)__builtin_ctz(walker->requested);
        walker->requested &= ~(1U << reason);
        pthread_mutex_unlock(&walker->lock);
        walk(walker, reason);
        pthread_mutex_lock(&walker->lock);
    }
    pthread_mutex_unlock(&walker->lock);
    return NULL;
}

struct census_walker *census_walker_open(const struct site *site, struct machine *machine,
                                         uint64_t *reason, struct error *error)
{
    int link_fd = bpf_link_create(site->program_fd, 0, BPF_TRACE_ITER, NULL);
    if (link_fd < 0) {
        error_begin(error, errno, "cannot visit the running threads");
        return NULL;
    }
    if (!machine_keep(machine, link_fd, error))
        return NULL;
    struct census_walker *walker = malloc(sizeof *walker);
    if (!walker) {
        error_begin_no_memory(error);
        return NULL;
    }
    *walker = (struct census_walker){.machine = machine,
                                     .link_fd = link_fd,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    walker->reason = reason;
    VECTOR_EACH(route, &site->routes)
        walker->enabled |= 1U << route->key;
    if (thread_start(&walker->thread, serve, walker, error))
        return walker;
    free(walker);
    return NULL;
}

void census_walker_close(struct census_walker *walker)
{
    if (!walker)
        return;
    pthread_mutex_lock(&walker->lock);
    __atomic_store_n(&walker->is_ending, true, __ATOMIC_RELAXED);
    pthread_cond_signal(&walker->changed);
    pthread_mutex_unlock(&walker->lock);
    pthread_join(walker->thread, NULL);
    free(walker);
}

void census_request(struct census_walker *walker, enum census_reason reason)
{
    if (!walker)
        return;
    pthread_mutex_lock(&walker->lock);
    if (!walker->has_closed && (walker->enabled & 1U << reason)) {
        walker->requested |= 1U << reason;
        walker->taken_by = UINT64_MAX;
        pthread_cond_signal(&walker->changed);
    }
    walker->has_closed |= reason == CENSUS_CLOSING;
    pthread_mutex_unlock(&walker->lock);
}

uint64_t census_taken_by(struct census_walker *walker)
{
    if (!walker)
        return 0;
    pthread_mutex_lock(&walker->lock);
    uint64_t time = walker->taken_by;
    pthread_mutex_unlock(&walker->lock);
    return time;
}
