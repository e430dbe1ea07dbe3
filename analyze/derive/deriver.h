/* Stands between a capture's events and the engine, and adds what derivations.h has offered. */
#ifndef ANALYZE_DERIVE_DERIVER_H
#define ANALYZE_DERIVE_DERIVER_H

#include "analyze/derive/derivations.h"
#include "analyze/engine/engine.h"

struct deriver;

/* `needs` has an item for each probe, bound already. It gains what deriving must read. */
struct deriver *deriver_open(const struct derivations *derivations, struct engine *engine,
                             struct capture_need *needs, struct error *error);

/* Takes NULL. */
void deriver_close(struct deriver *deriver);

enum deriver_use {
    DERIVER_FIRES,
    DERIVER_WATCHES, /* the event is of a thread that was not asked for */
    DERIVER_CARRIES, /* it fires, but is one of the few that a window carries from before */
};

/* In place of engine_fire(), for every event that `needs` selects. */
bool deriver_fire(struct deriver *deriver, const struct capture_segment *segment,
                  const struct capture_event *event, enum deriver_use use);

#endif
