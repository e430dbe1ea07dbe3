/* When tick-N probes fire: at each multiple of the period after the start. */
#ifndef ANALYZE_REPLAY_TICKS_H
#define ANALYZE_REPLAY_TICKS_H

#include "analyze/engine/engine.h"

#define TIME_NEVER UINT64_MAX

struct tick {
    uint64_t period, next;
};

struct ticks {
    struct tick *items; /* as the engine numbers them */
    size_t count;
    size_t first;  /* the one that is due first; of several, the one mentioned first */
    uint64_t next; /* its time, or TIME_NEVER */
};

bool ticks_open(struct ticks *ticks, const struct engine *engine, uint64_t start_time,
                struct error *error);
void ticks_close(struct ticks *ticks);

/* Fires the one that is due first. False if the program has stopped. */
bool ticks_fire(struct ticks *ticks, struct engine *engine);

/* How many are due up to and including `time`; it saturates. */
uint64_t ticks_due(const struct ticks *ticks, uint64_t time);

/* Passes over those that are due up to and including `time`. */
void ticks_skip(struct ticks *ticks, uint64_t time);

#endif
