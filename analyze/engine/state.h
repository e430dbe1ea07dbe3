/*
 * The inside of an engine.
 *
 * Every D value is one 64-bit word. A scalar is itself. A string, stack or symbol is its word from
 * `names`, or 0 for NULL, so strings are assigned, compared and used as keys without touching
 * their characters. A struct or array is its address in the checked space of storage/memory.h.
 * Nothing that a program computes is ever used as an address of the analyzer's own.
 */
#ifndef ANALYZE_ENGINE_STATE_H
#define ANALYZE_ENGINE_STATE_H

#include "analyze/engine/engine.h"
#include "analyze/engine/speculations.h"
#include "analyze/engine/storage/exits.h"
#include "analyze/engine/storage/memory.h"
#include "analyze/engine/storage/threads.h"
#include "analyze/engine/storage/variables.h"
#include "analyze/engine/subroutines/span.h"
#include "analyze/print/printer.h"
#include "base/arena.h"
#include "base/budget.h"
#include "base/map.h"

/* A probe, with the code of all its clauses. */
struct compiled_probe {
    const struct capture_probe *probe;
    struct op *code; /* NULL until it is compiled */
    struct capture_need need;
    bool ends_thread; /* see storage/exits.h */
};

struct own_probe {
    struct capture_probe probe;
    struct compiled_probe compiled;
    uint64_t period; /* of a tick */
};

enum {
    OWN_BEGIN,
    OWN_END,
    OWN_ERROR,
    OWN_UNFINISHED,
    OWN_FIRST_TICK
};

/* The firing under way. Code reads `time` and `cpu` as registers. */
struct firing {
    uint64_t time, cpu;
    const uint64_t *values;
    struct thread_state *thread;
};

/* Why a clause is being abandoned. The numbers of faults are D's DTRACEFLT_ constants. */
enum fault_kind {
    FAULT_BAD_ADDRESS = 1,
    FAULT_ILLEGAL_OPERATION = 3,
    FAULT_DIVIDE_BY_ZERO = 4,
    FAULT_NO_SCRATCH = 5,
    FAULT_BAD_STACK = 9,
    FAULT_BAD_SIZE = 10,
    FAULT_BAD_INDEX = 11,
    FAULT_NOT_TAKEN,
    FAULT_NO_SPECULATION,
    FAULT_FAILURE, /* the engine's own; see `error` */
};

struct fault {
    enum fault_kind kind;
    uint64_t value;
    const char *fact;
};

/* A copy of the latest dtrace:::sample event. Its blobs are numbered FACT_FIRST_ID + field. */
struct sample {
    const struct capture_probe *probe;
    uint64_t values[CAPTURE_MAX_FIELDS];
    struct capture_blob blobs[FACT_FIRST_ID + CAPTURE_MAX_FIELDS];
    struct arena bytes;
};

struct clause_state {
    struct engine_counts counts;
    uint64_t last_stale_time;
};

struct engine {
    struct firing now;
    bool is_stopped, is_muted;
    bool has_unfinished; /* see unfinished.h */
    bool made_names;     /* since the last look at whether to collect */
    uint64_t gap_end;    /* what was stored before this time may have missed lost events */
    const struct capture_segment *segment;
    int64_t wall_offset;
    VECTOR(struct compiled_probe *) compiled_probes; /* by probe index; NULL until compiled */
    struct threads threads;
    struct variables variables;
    struct thread_exits exits;

    struct engine_setup setup;
    const struct d_program *program;
    struct names *names;
    size_t string_size; /* strsize */

    VECTOR(struct own_probe *) own_probes;
    struct arena arena;  /* registers, and what code points to */
    struct map kept;     /* word -> its uses; see kept.h */
    struct map literals; /* the words that code holds -> their address in memory, or 0 */
    size_t op_count;     /* in all compiled_probes */
    struct memory memory;
    struct account account; /* of all that the program makes the engine keep, but its names */
    struct buffer text;     /* where a string is put together */

    VECTOR(const struct action *) recorded; /* by the clause under way */
    struct speculations speculations;
    struct {
        uint64_t word;
        size_t offset;
    } tokens; /* where strtok() goes on */
    uint64_t random_count;
    struct map callers; /* a frame and an address space -> where it was last found */

    struct sample sample;

    VECTOR(struct engine_origin *) origins;
    struct engine_origin *visited;
    uint64_t clock_shift; /* from the visited origin's clock to the engine's own */

    struct fault fault;
    struct clause_state *clauses;
    bool is_in_error_probe, is_ending;
    bool has_exited, has_failed;
    int exit_status;
    struct error error;
};

static inline struct span engine_span(const struct engine *engine, uint64_t word)
{
    struct names_text text = names_text(engine->names, word);
    return (struct span){text.bytes, text.size};
}

#endif
