/*
 * What ends a clause early. A function that meets a fault records it and gives false; the op that
 * called it then returns fault_abandon(), which deals with it and says where to go on.
 */
#ifndef ANALYZE_ENGINE_FAULT_H
#define ANALYZE_ENGINE_FAULT_H

#include "analyze/engine/code/op.h"
#include "analyze/engine/state.h"

static inline bool fault_raise(struct engine *engine, enum fault_kind kind, uint64_t value)
{
    engine->fault = (struct fault){.kind = kind, .value = value};
    return false;
}

/* `fact` must outlive the engine. */
static inline bool fault_not_taken(struct engine *engine, const char *fact)
{
    engine->fault = (struct fault){.kind = FAULT_NOT_TAKEN, .fact = fact};
    return false;
}

/* Stops the engine for the cause that is in `engine->error`. */
static inline bool fault_failure(struct engine *engine)
{
    engine->has_failed = engine->is_stopped = true;
    return fault_raise(engine, FAULT_FAILURE, 0);
}

static inline bool fault_no_memory(struct engine *engine)
{
    error_begin_no_memory(&engine->error);
    return fault_failure(engine);
}

/* Takes a word that `names` has just made. */
static inline bool fault_check_word(struct engine *engine, uint64_t word, uint64_t *result)
{
    if (UNLIKELY(word == NAMES_FAILED))
        return fault_no_memory(engine);
    engine->made_names = true;
    *result = word;
    return true;
}

/* Makes a D string, cut to strsize. NO_SPAN gives NULL. */
static inline bool engine_make_string(struct engine *engine, struct span text, uint64_t *result)
{
    if (!text.bytes) {
        *result = 0;
        return true;
    }
    size_t size = MIN_OF(text.size, engine->string_size);
    return fault_check_word(engine, names_add_text(engine->names, text.bytes, size), result);
}

const struct op *fault_abandon(struct engine *engine, const struct op *op);

static inline const struct op *op_next_if(bool succeeded, struct engine *engine,
                                          const struct op *op)
{
    return LIKELY(succeeded) ? op + 1 : fault_abandon(engine, op);
}

static inline const struct op *op_fault(struct engine *engine, const struct op *op,
                                        enum fault_kind kind, uint64_t value)
{
    return op_next_if(fault_raise(engine, kind, value), engine, op);
}

/* The counts of the op's clause, or NULL while nothing is counted. */
static inline struct engine_counts *fault_counts(struct engine *engine, const struct op *op)
{
    return engine->is_muted ? NULL : &engine->clauses[op->site->clause].counts;
}

void fault_count_truncation(struct engine *engine, const struct op *op);
void fault_count_doubt(struct engine *engine, const struct op *op, enum engine_doubt doubt);
void fault_count_cut_stack(struct engine *engine, const struct op *op);
void fault_count_stale_read(struct engine *engine, const struct op *op);

/* Notes "error in dt_clause_N for probe ...: " and the cause, in its place among the output. */
void fault_report(struct engine *engine, const struct op_origin *site, const char *cause);

/* Notes the drops, and the faults that were too many to report one by one. */
void fault_summarize(struct engine *engine);

#endif
