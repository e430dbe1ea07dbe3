/* Chooses between the ordered engine and the columnar path, for a program and then for each round.
 */
#ifndef ANALYZE_REPLAY_BATCHES_H
#define ANALYZE_REPLAY_BATCHES_H

#include "analyze/columnar/columnar.h"

struct analyze_tuning;
struct replay;

struct batches {
    struct columnar_plan *plan;
    struct columnar *columnar; /* NULL on the ordered path */
    /* What the engine reads of the probes bound so far. The reader, meanwhile, has the replay's. */
    struct capture_need *needs;
    struct capture_selection selection;
    struct capture_merge *handed_back; /* the events of a round that the workers would not take */
    const struct capture_round *last;  /* the latest that was submitted */
    bool is_busy;                      /* the engine belongs to the workers */
    uint64_t round_count, submitted_count, handed_back_count; /* of rounds with events */
};

size_t batches_thread_count(const struct analyze_tuning *tuning);

/* After the events are selected, and before the first round is read. */
bool batches_open(struct replay *replay, struct error *error);

/* Runs a round in which nothing is due that its events could tell. */
bool batches_submit(struct replay *replay, const struct capture_round *round, struct error *error);

/* Takes the engine back from the workers, with all their results in it. */
bool batches_settle(struct replay *replay, struct error *error);

/* Before a round's events are loaded to run in order. */
bool batches_bind(struct replay *replay, const struct capture_round *round, struct error *error);

/* For --explain, once all rounds have run. */
void batches_report(const struct replay *replay);

/* Before the engine and the feed are closed. */
void batches_close(struct batches *batches);

#endif
