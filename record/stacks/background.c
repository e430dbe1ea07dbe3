#include "record/stacks/background.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/thread.h"
#include "base/units.h"

#define NAP (5 * NS_PER_MS)
#define HURRIED_WORK (500 * NS_PER_MS)
#define BRIEF_WAIT (500 * NS_PER_MS)
#define EVERY_REQUEST UINT64_MAX

/* Waits are counted in naps, so a time in which the whole process did not run counts as one. */
enum {
    NAPS_UNTIL_STUCK = 200,
    HURRIED_NAPS_UNTIL_STUCK = 50,
    NAPS_UNTIL_PRESSED = 40,
};

struct background {
    void (*run)(void *context);
    void *context;
    pthread_t thread;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t requested, answered;
    uint64_t cpu_time, naps, idle_naps;
    bool is_abandoned;
    void (*discard)(void *context);
};

static void destroy(struct background *background)
{
    pthread_cond_destroy(&background->changed);
    pthread_mutex_destroy(&background->lock);
    free(background);
}

static void answer(struct background *background, uint64_t request)
{
    background->answered = request;
    background->naps = background->idle_naps = 0;
    pthread_cond_broadcast(&background->changed);
}

static void *run_thread(void *context)
{
    struct background *background = context;
    background->run(background->context);
    pthread_mutex_lock(&background->lock);
    answer(background, EVERY_REQUEST);
    bool is_abandoned = background->is_abandoned;
    pthread_mutex_unlock(&background->lock);
    if (is_abandoned && background->discard)
        background->discard(background->context);
    if (is_abandoned)
        destroy(background);
    return NULL;
}

bool background_start(struct background **background, void (*run)(void *context), void *context,
                      struct error *error)
{
    struct background *started = *background = malloc(sizeof *started);
    if (!started)
        return error_no_memory(error);
    *started = (struct background){run, context, .lock = PTHREAD_MUTEX_INITIALIZER, .requested = 1};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&started->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    if (thread_start(&started->thread, run_thread, started, error))
        return true;
    destroy(started);
    *background = NULL;
    return false;
}

/* How much CPU time the thread has used since the last call. It must not have ended. */
static uint64_t take_progress(struct background *background)
{
    clockid_t clock;
    uint64_t before = background->cpu_time;
    if (pthread_getcpuclockid(background->thread, &clock) == 0)
        background->cpu_time = clock_read(clock);
    if (background->cpu_time != before)
        background->idle_naps = 0;
    return background->cpu_time - before;
}

static bool may_wait(const struct background *background, const struct patience *patience,
                     uint64_t since)
{
    const struct haste *haste = patience->haste;
    if (haste->is_hurried && patience->is_brief && clock_read(CLOCK_MONOTONIC) > since + BRIEF_WAIT)
        return false;
    if (haste->is_hurried)
        return background->idle_naps < HURRIED_NAPS_UNTIL_STUCK && haste->spent < HURRIED_WORK;
    return background->idle_naps < NAPS_UNTIL_STUCK &&
           (background->naps < NAPS_UNTIL_PRESSED || !patience->is_pressed ||
            !patience->is_pressed(patience->context));
}

static bool is_answered(const struct background *background)
{
    return background->answered >= background->requested;
}

static void nap(struct background *background, struct haste *haste)
{
    uint64_t end = clock_read(CLOCK_MONOTONIC) + NAP;
    struct timespec until = {(time_t)(end / NS_PER_SECOND), (long)(end % NS_PER_SECOND)};
    pthread_cond_timedwait(&background->changed, &background->lock, &until);
    if (is_answered(background))
        return;
    background->naps++;
    background->idle_naps++;
    uint64_t progress = take_progress(background);
    if (haste->is_hurried)
        haste->spent += background->idle_naps == HURRIED_NAPS_UNTIL_STUCK
                            ? HURRIED_NAPS_UNTIL_STUCK * NAP
                            : progress;
}

bool background_await(struct background *background, const struct patience *patience)
{
    uint64_t since = clock_read(CLOCK_MONOTONIC);
    pthread_mutex_lock(&background->lock);
    if (!is_answered(background))
        take_progress(background);
    while (!is_answered(background) && may_wait(background, patience, since))
        nap(background, patience->haste);
    bool is_done = is_answered(background);
    pthread_mutex_unlock(&background->lock);
    return is_done;
}

bool background_await_file(struct background *background, const struct patience *patience,
                           const char *file)
{
    if (background_await(background, patience))
        return true;
    if (!atomic_exchange(&patience->haste->has_noted, true))
        note(patience->notes,
             "reading %.200s takes too long, so the recording goes on without it: some stacks "
             "may be cut short, or have frames without names",
             file);
    return false;
}

bool background_is_done(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    bool is_done = is_answered(background);
    pthread_mutex_unlock(&background->lock);
    return is_done;
}

void background_request(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    background->requested++;
    pthread_mutex_unlock(&background->lock);
}

uint64_t background_latest_request(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    uint64_t request = background->requested;
    pthread_mutex_unlock(&background->lock);
    return request;
}

void background_answer(struct background *background, uint64_t request)
{
    pthread_mutex_lock(&background->lock);
    answer(background, request);
    pthread_mutex_unlock(&background->lock);
}

void background_join(struct background *background)
{
    if (!background)
        return;
    pthread_join(background->thread, NULL);
    destroy(background);
}

void background_abandon(struct background *background, void (*discard)(void *context))
{
    if (!background)
        return;
    pthread_mutex_lock(&background->lock);
    bool has_ended = background->answered == EVERY_REQUEST;
    background->is_abandoned = !has_ended;
    background->discard = discard;
    if (!has_ended)
        pthread_detach(background->thread);
    pthread_mutex_unlock(&background->lock);
    if (has_ended && discard)
        discard(background->context);
    if (has_ended)
        background_join(background);
}

bool background_end(struct background *background)
{
    if (!background)
        return true;
    pthread_mutex_lock(&background->lock);
    background->requested = EVERY_REQUEST;
    pthread_mutex_unlock(&background->lock);
    struct haste haste = {.is_hurried = true};
    bool has_ended = background_await(background, &(struct patience){.haste = &haste});
    background_abandon(background, NULL);
    return has_ended;
}
