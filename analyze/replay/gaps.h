/* Events that a capture lacks by accident: those lost while recording, and those damaged since. */
#ifndef ANALYZE_REPLAY_GAPS_H
#define ANALYZE_REPLAY_GAPS_H

#include "analyze/replay/catalog.h"
#include "base/map.h"
#include "base/notes.h"
#include "base/vector.h"
#include "format/reader.h"

struct gaps {
    const struct notes *notes;
    uint64_t start_time; /* of the capture */
    bool any;            /* something was reported */

    VECTOR(struct capture_loss) ahead; /* that time has not reached; the earliest is last */
    bool is_unsorted;
    VECTOR(struct capture_loss) totals; /* not yet reported, one for each CPU and cause */
    struct map total_index;
    uint64_t damage_count;

    /* For each N, how many of the capture's first N probes the program depends on. */
    VECTOR(uint32_t) wanted_before;
    struct map wanted_names; /* the hashes of the names of those that belong to a process */
    bool may_want_processes; /* it may match probes of processes that the capture never names */
};

/* These return false when memory runs out. */
bool gaps_add_loss(struct gaps *gaps, const struct capture_loss *loss);
/* Adds those of the round's losses that can touch the program. */
bool gaps_add_losses(struct gaps *gaps, const struct capture_round *round,
                     const struct catalog *catalog, const struct d_program *program);
/* Damage is reported at once; it loses 0 known events. */
bool gaps_add_damage(struct gaps *gaps, const struct capture_damage *damage, bool in_window);

/* When the first gap ahead begins, or UINT64_MAX. */
uint64_t gaps_next_time(struct gaps *gaps);

/* Takes that gap. */
struct capture_loss gaps_take(struct gaps *gaps);

/* Adds a loss to the next report. */
bool gaps_count(struct gaps *gaps, const struct capture_loss *loss);

/* One line for each CPU and cause that was counted since the last report. */
void gaps_report(struct gaps *gaps);

/* The last report. */
void gaps_finish(struct gaps *gaps);
void gaps_free(struct gaps *gaps);

#endif
