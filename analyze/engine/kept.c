#include "analyze/engine/kept.h"

#include "analyze/engine/fault.h"
#include "format/lacks.h"

static uint64_t pack(uint64_t word, uint64_t depth, uint64_t end)
{
    return KEPT_MARK | end << 48 | depth << 32 | word;
}

static uint64_t pack_stack(struct engine *engine, uint64_t id)
{
    const struct capture_stack *stack = &engine->segment->stacks[id];
    return pack(names_add_stack(engine->names, engine->segment, id, CAPTURE_MAX_FRAMES),
                stack->depth, stack->end);
}

static uint64_t pack_string(struct engine *engine, uint64_t id)
{
    const struct capture_blob *blob = &engine->segment->blobs[id];
    enum kept_string_end end = blob->truncated && capture_path_is_cut(blob->bytes) ? KEPT_LONG_PATH
                               : capture_blob_is_short(blob, engine->string_size)  ? KEPT_SHORT
                                                                                   : KEPT_WHOLE;
    return pack(names_add_blob(engine->names, engine->segment, id, engine->string_size), 0, end);
}

uint64_t engine_keep(struct engine *engine, enum capture_field_kind kind, uint64_t value)
{
    if (kind == FIELD_INTEGER || value < FACT_FIRST_ID)
        return value;
    uint64_t kept = kind == FIELD_STACK ? pack_stack(engine, value) : pack_string(engine, value);
    uint32_t word = kept_unpack(kept).word;
    struct map_entry *uses = word == NAMES_FAILED ? NULL : map_insert(&engine->kept, word);
    if (!uses) {
        fault_no_memory(engine);
        return FACT_NOT_TAKEN;
    }
    uses->number++;
    engine->made_names = true;
    return kept;
}

void engine_let_go(struct engine *engine, uint64_t kept)
{
    struct map_entry *uses =
        kept & KEPT_MARK ? map_find(&engine->kept, kept_unpack(kept).word) : NULL;
    if (uses && --uses->number == 0)
        map_remove(&engine->kept, uses->key);
}

uint64_t engine_process_name(struct engine *engine, uint32_t thread)
{
    const struct thread_state *state = engine->threads.by_id.items[thread];
    if (!state && !(state = thread_states_meet(engine, thread)))
        return FACT_NOT_TAKEN;
    uint64_t word = state->facts[THREAD_PROCNAME];
    bool is_exact = !(engine->segment->threads[thread].inexact & INEXACT_PROCNAME);
    return word && is_exact ? pack(word, 0, KEPT_WHOLE) : FACT_NOT_TAKEN;
}

bool engine_lack_memory(struct engine *engine)
{
    return fault_no_memory(engine);
}
