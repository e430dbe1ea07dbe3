/* What the files that implement replay.h share. */
#ifndef ANALYZE_REPLAY_STATE_H
#define ANALYZE_REPLAY_STATE_H

#include "analyze/derive/deriver.h"
#include "analyze/replay/batches.h"
#include "analyze/replay/gaps.h"
#include "analyze/replay/honesty.h"
#include "analyze/replay/narrowing.h"
#include "analyze/replay/replay.h"
#include "analyze/replay/ticks.h"
#include "base/budget.h"

/*
 * A real recording has a round every 250 ms. A few bytes can claim centuries, so the ticks that a
 * capture may cause are bounded by what it holds.
 */
enum {
    TICKS_AT_FIRST = 2000000,
    TICKS_PER_ROUND = 16384,
};

/* One end of the window. A wall-clock time moves with the clock's steps until it is passed. */
struct edge {
    const struct moment *moment;
    uint64_t time;
    bool is_ahead;
};

struct replay {
    struct replay_setup setup;
    struct notes notes; /* the setup's, kept in order with the output */
    struct honesty honesty;
    struct gaps gaps;
    struct batches batches;
    struct narrowing narrowing;
    struct ticks ticks;
    uint64_t tick_allowance;

    struct d_options options;
    struct budget budget;
    struct names *names;
    struct aggregates *aggregates;
    struct printer *printer;
    struct engine *engine;
    struct deriver *deriver; /* NULL if nothing is derived */
    struct capture_need *needs;
    struct capture_selection selection;
    bool has_samples;  /* of kernel memory, for BEGIN, END and ticks */
    bool reads_events; /* so lost ones matter */
    bool is_stateless; /* so what comes before the window does not */

    struct capture_status span; /* the capture's, or the virtual clock's */
    struct edge from, to;
    uint64_t time_before_start;         /* how much of the window lies before the capture */
    const struct capture_event *peeked; /* taken from the round and not yet fired */
    uint64_t now;
    uint64_t gap_end; /* of the gaps that time has reached */
    bool is_over;     /* nothing more fires but END */
    bool was_interrupted;
};

/* The limit on a capture's own program follows the size of what has come through a pipe. */
void replay_update_memory_limit(struct replay *replay);

/* Places the edges that are still ahead. */
bool timeline_place_edges(struct replay *replay, int64_t wall_offset, struct error *error);

/* Makes everything happen that is due up to and including `time`, other than events. */
bool timeline_run_until(struct replay *replay, uint64_t time, struct error *error);

/* Takes the ticks that are due up to `until` from the allowance. */
bool timeline_allow_ticks(struct replay *replay, uint64_t until, struct error *error);

/* Sets `*is_for_engine` if the event is wanted, and no view has taken it. */
bool timeline_sift_event(struct replay *replay, struct narrowing *narrowing,
                         const struct capture_round *round, const struct capture_event *event,
                         bool *is_for_engine, struct error *error);

void timeline_begin(struct replay *replay);

/* A recording that the replay's engine is running, which may be a window. */
struct carrier {
    struct replay *replay;
    const struct capture_reader *reader;
    const struct capture_selection *selection;
    struct narrowing *narrowing;
    struct deriver *deriver;
};

/* After BEGIN: fires the events that a window carries, and then enters its first round again. */
bool carried_play(const struct carrier *window, const struct capture_round *first,
                  struct error *error);

/* After a pipe's events: says if the program has missed some, as a pipe carries them last. */
bool carried_note_missed(struct replay *replay, struct error *error);

/* Fire BEGIN and all that follows, up to END. */
bool timeline_play_capture(struct replay *replay, struct error *error);
bool timeline_play_virtual(struct replay *replay, struct error *error);

/* The virtual clock starts at this machine's time. Gives the wall clock's offset. */
int64_t virtual_clock_start(struct capture_status *span);

/* Gives false once the program has stopped. */
static inline bool replay_fire(struct engine *engine, struct deriver *deriver,
                               const struct capture_segment *segment,
                               const struct capture_event *event, enum deriver_use use)
{
    if (UNLIKELY(deriver != NULL))
        return deriver_fire(deriver, segment, event, use);
    return use == DERIVER_WATCHES || engine_fire(engine, event);
}

static inline bool replay_is_interrupted(struct replay *replay)
{
    const atomic_bool *flag = replay->setup.interrupted;
    if (LIKELY(!flag || !atomic_load_explicit(flag, memory_order_relaxed)))
        return false;
    replay->was_interrupted = replay->is_over = true;
    return true;
}

#endif
