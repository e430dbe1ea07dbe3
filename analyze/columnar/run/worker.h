/*
 * One thread's means of running a round.
 *
 * A program that only aggregates, and whose events cannot be troubled, runs chunk by chunk,
 * straight from the decoder. Any other is staged, so that a round has no effect until it is known
 * to be fit:
 *
 *     worker_stage()       decodes the round, and prepares what transitions need: in parallel
 *     locals_advance()     runs the transitions, event by event: in the order of the rounds
 *     worker_aggregate()   runs the effects: in parallel again
 *     worker_print()       makes the lines, which are written in the order of the rounds
 */
#ifndef ANALYZE_COLUMNAR_RUN_WORKER_H
#define ANALYZE_COLUMNAR_RUN_WORKER_H

#include "analyze/columnar/plan/plan.h"
#include "analyze/columnar/run/kernels.h"
#include "base/map.h"
#include "format/columns.h"

enum {
    VECTOR_SIZE =
        512 /* events that are evaluated together; a few such vectors fit the first cache */
};

/* A step's words for a batch. Event i has words[i & mask], so a mask of 0 holds a single word. */
struct place {
    uint64_t *words;
    size_t mask;
    bool is_constant;
    uint64_t single;
    uint64_t high; /* of a decoded column: no word is greater */
};

static inline struct kernel_operand place_operand(const struct place *place)
{
    return (struct kernel_operand){place->words, place->mask};
}

static inline void place_set_single(struct place *place, uint64_t word, bool is_constant)
{
    *place = (struct place){.words = &place->single, .is_constant = is_constant, .single = word};
}

/* An exchange with its places at hand, since the time of a turn is that of following pointers. */
struct bound_exchange {
    size_t variable;
    uint64_t *loaded; /* a spare word if nothing reads it */
    size_t loaded_mask;
    struct kernel_operand kept, added;
};

/*
 * The distinct threads of a frame. Where threads take turns, they are still far fewer than the
 * events, so what depends on the thread alone is worked out for these.
 */
struct roster {
    const uint64_t *ids;
    const uint32_t *event_counts;
    const uint32_t *last_events; /* NULL for a condensed batch */
    uint32_t count;              /* 0 unless the plan needs it */
};

/* One probe's events on one CPU. */
struct frame {
    const struct columnar_probe *plan;
    const struct capture_probe *probe;
    struct place *places, *shown;
    uint32_t cpu, count;
    struct roster roster;
    const uint64_t *times;
    struct kernel_operand threads; /* 0 throughout unless it takes turns */

    /* Only for a probe that takes turns. */
    struct bound_exchange *exchanges, *exchanges_end; /* those that do anything here */
};

/*
 * What a turn of some frame does. Most have a single exchange, so the first is spelled out here and
 * made without a branch.
 */
struct turn_plan {
    uint64_t *loaded;
    const uint64_t *added;
    uint64_t kept;
    uint32_t variable, loaded_mask, added_mask;
    bool has_rest,
        is_loose; /* of the other exchanges: there are any; they can be made one by one */
    const struct bound_exchange *rest, *end;
    const struct frame *frame;
};

/* A step's words for the vector under way. If it is constant, only the first need be there. */
struct vector {
    const uint64_t *words;
    bool is_constant;
    bool is_lasting; /* the same constant serves the frame's later vectors */
};

/* The vector under way: some of a frame's events, or of its roster's threads. */
struct evaluation {
    struct worker *worker;
    const struct frame *frame;
    size_t first, count;
    uint64_t stamp;         /* rises with each vector; its upper half counts the frames */
    struct vector *vectors; /* by step */
    uint64_t *stamps;       /* likewise: the last for which the vector holds */
    uint64_t *registers;    /* VECTOR_SIZE words for each step, and then for each key and value */
};

struct round_thread {
    uint64_t incarnation;
    uint32_t id, cpu; /* its id at its latest turn, and where it was first seen */
    uint64_t time;    /* of that turn */
    bool has_exited;
};

/*
 * A chunk's turns. A turn is an event with a transition or a line, and its batch is the number of
 * its frame. Events whose times only an aggregation reads may be among them, and do nothing.
 */
struct chunk_turns {
    const struct capture_position *positions;
    uint64_t *times;         /* NULL, or theirs until turns_interleave() takes the room */
    const uint32_t *threads; /* as in `by_id`, or 0 for those others; NULL without variables */
    uint32_t count;
    uint32_t next; /* while the turns are gone through */
};

/* The next few turns of a chunk. There may be one for each turn, so it is small. */
struct turn_run {
    uint16_t chunk, count;
};

struct turns {
    VECTOR(struct round_thread) threads;
    struct map by_incarnation;
    VECTOR(uint32_t) by_id; /* an index into `threads` plus 1, or 0 */
    VECTOR(uint32_t) known_ids;
    bool has_migrant; /* some thread has turns on several CPUs */
    bool lists_times; /* the latest round needed its chunks' `times`, so the next likely will */
    VECTOR(uint32_t) by_turn; /* the chunks' `threads` */
    VECTOR(struct chunk_turns) chunks;
    VECTOR(struct turn_run) runs; /* to be taken one after another */
    struct interleaving *interleaving;
};

/* What lookups need, and remember. */
struct lookups {
    struct names *names;
    const struct capture_segment *segment;
    size_t string_size;
    uint64_t serial, generation;
    uint64_t era; /* counts the changes of those two, which void the memos */
    struct lookup_memo *memos;
    const struct d_node *const *calls;
    struct engine *engine; /* the worker's own, which only runs those calls */
    bool is_out_of_memory;
};

struct worker {
    const struct columnar_plan *plan;
    const struct kernels *kernels;
    struct aggregates *aggregates;
    struct capture_decoder *decoder;
    struct lookups lookups;
    uint64_t *globals;
    struct printer *printer;
    struct print_value *values;

    struct evaluation of_events, of_roster;
    const uint64_t **key_columns;
    uint64_t *key;
    uint32_t chosen[VECTOR_SIZE + 8], rows[VECTOR_SIZE];

    /* The staged round. These are given their full size first, so that they do not move. */
    VECTOR(struct frame) frames;
    VECTOR(struct place) places;
    VECTOR(uint64_t) columns;
    struct turns turns;
    VECTOR(uint64_t)
    locals; /* self-> variables: a row for no thread, then one for each of `turns` */
    VECTOR(struct turn_plan) turn_plans; /* by frame */
    uint64_t spare_word;
    struct arena arena; /* the frames' rosters and exchanges */

    VECTOR(uint32_t) tallies, sightings; /* while a roster is made */

    size_t heavy_size;
};

static inline uint64_t *worker_take_column(struct worker *worker, size_t count)
{
    worker->columns.count += count;
    return worker->columns.items + worker->columns.count - count;
}

/* worker.c */

/* The worker's lines go to `sink`. */
struct worker *worker_open(const struct columnar_setup *setup, const struct kernels *kernels,
                           struct print_sink sink, struct error *error);
void worker_close(struct worker *worker);

/* These take the engine, so only one worker at a time may be in them. */
bool worker_read_globals(struct worker *worker, const struct columnar_setup *setup);
bool worker_hand_in(struct worker *worker, const struct columnar_setup *setup, struct error *error);

/* Whether its aggregations have grown so large that they should be handed in now. */
bool worker_is_heavy(const struct worker *worker);

/* Frees what it keeps from round to round. After this it can only hand in, and be closed. */
void worker_retire(struct worker *worker);

/* Between rounds: frees the names that nothing holds, if that is due. */
void worker_collect(struct worker *worker);

/* frames.c */

bool worker_run_unstaged(struct worker *worker, const struct capture_round *round,
                         struct capture_span window, struct error *error);
struct round_load {
    size_t events; /* that the plan reads */
    size_t bytes;  /* that a worker needs for them, roughly */
};

struct round_load worker_round_load(const struct columnar_plan *plan,
                                    const struct capture_round *round);
/* False if the columns that the program computes for the round would take too much memory. */
bool worker_can_stage(const struct worker *worker, const struct capture_round *round);
bool worker_stage(struct worker *worker, const struct capture_round *round, struct error *error);
/* Whether any event faults, going by the tests that read self-> variables or by the others. */
bool worker_finds_fault(struct worker *worker, bool reads_locals);
bool worker_aggregate(struct worker *worker, struct error *error);

/* roster.c. Without a column of threads, the roster has one that stands for all. */

bool roster_make(struct worker *worker, const struct capture_batch *batch, struct roster *roster);

/* lines.c */

bool worker_print(struct worker *worker, const struct capture_round *round, struct error *error);

/* evaluate.c */

/* Computes a step for all events of a frame, into a place that has room for them. */
void evaluate_column(struct worker *worker, const struct frame *frame, uint32_t step,
                     struct place *place);
bool evaluate_any(struct worker *worker, const struct frame *frame, uint32_t step);
/* False when memory runs out. */
bool evaluate_effects(struct worker *worker, const struct frame *frame) MUST_CHECK;

/* lookups.c */

bool lookups_enter(struct lookups *lookups, const struct capture_segment *segment) MUST_CHECK;
uint64_t lookups_text(struct lookups *lookups, const char *text);
void lookups_run(struct lookups *lookups, const struct step *step, uint64_t *out,
                 const struct kernel_operand *operands, size_t count);

/* turns.c, interleave.c, and then locals.c. Those that give a bool fail when memory runs out. */

/* The round's frames are those of the decoded batches. */
bool turns_order(struct worker *worker, const struct capture_round *round,
                 const struct capture_round_batches *decoded);
bool turns_add_run(struct turns *turns, uint32_t chunk, uint32_t count);
/* Before going through the turns. */
void turns_rewind(struct turns *turns);
void turns_free(struct turns *turns);

/* Adds the runs of a round whose chunks cannot simply follow one another. */
bool turns_interleave(struct worker *worker);
void interleaving_free(struct interleaving *interleaving);

/* After the frame's columns are prepared. */
bool locals_bind(struct worker *worker, struct frame *frame);
/* These two take the engine. `*is_fit` is false if the engine must run the round itself. */
bool locals_load(struct worker *worker, const struct columnar_setup *setup, bool *is_fit);
bool locals_store(struct worker *worker, const struct columnar_setup *setup,
                  const struct capture_round *round);
void locals_advance(struct worker *worker);

#endif
