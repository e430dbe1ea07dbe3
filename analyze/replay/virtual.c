/*
 * Time without a capture. Ticks fire as fast as they can, so `tick-60s { exit(0); }` ends at once.
 * A program that shows no sign of ending would flood the terminal that way: its ticks are paced
 * by the real clock instead, until it is interrupted, as under DTrace.
 */

#include "analyze/replay/state.h"
#include "base/clock.h"

enum {
    UNPACED_TICKS = 10000000
};

#define LONGEST_SLEEP (100 * NS_PER_MS)

int64_t virtual_clock_start(struct capture_status *span)
{
    *span = (struct capture_status){.start_time = clock_read(CLOCK_MONOTONIC)};
    return (int64_t)(clock_read(CLOCK_REALTIME) - span->start_time);
}

static bool ticks_remain(const struct replay *replay)
{
    return !replay->is_over && (replay->ticks.next != TIME_NEVER || replay->to.is_ahead);
}

static bool play_paced(struct replay *replay, struct error *error)
{
    note(&replay->notes,
         "the program %s, so its ticks follow the real clock; Ctrl-C or --to ends it",
         replay->now == replay->span.start_time ? "has no exit()" : "has not reached its exit()");
    uint64_t shift = replay->now - clock_read(CLOCK_MONOTONIC);
    while (ticks_remain(replay)) {
        uint64_t now = clock_read(CLOCK_MONOTONIC) + shift;
        if (!timeline_run_until(replay, now, error) || !printer_flush(replay->printer, error))
            return false;
        if (replay->is_over)
            break;
        replay->now = now;
        struct timespec pause = {.tv_nsec = (long)MIN_OF(replay->ticks.next - now, LONGEST_SLEEP)};
        nanosleep(&pause, NULL);
    }
    return true;
}

bool timeline_play_virtual(struct replay *replay, struct error *error)
{
    timeline_begin(replay);
    if (replay->to.is_ahead)
        return timeline_run_until(replay, replay->to.time, error);
    bool may_exit = replay_find_action(replay->setup.program, D_ACTION_EXIT) != NULL;
    for (int i = 0; may_exit && i < UNPACED_TICKS && ticks_remain(replay); i++)
        if (!timeline_run_until(replay, replay->ticks.next, error))
            return false;
    if (ticks_remain(replay) && replay->from.is_ahead &&
        !timeline_run_until(replay, replay->from.time, error))
        return false;
    return !ticks_remain(replay) || play_paced(replay, error);
}
