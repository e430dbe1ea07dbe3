#include "analyze/engine/kept.h"

#include "analyze/engine/fault.h"
#include "format/lacks.h"

static uint64_t pack(struct kept kept)
{
    return KEPT_MARK | (uint64_t)kept.is_long_path << 57 | (uint64_t)kept.is_cut << 56 |
           (uint64_t)kept.end << 48 | (uint64_t)kept.depth << 32 | kept.word;
}

static struct kept keep_stack(struct engine *engine, uint64_t id, uint32_t limit)
{
    const struct capture_stack *stack = &engine->segment->stacks[id];
    return (struct kept){(uint32_t)names_add_stack(engine->names, engine->segment, id, limit),
                         (uint16_t)stack->depth, stack->end,
                         .is_cut = names_stack_is_cut(stack, limit)};
}

static struct kept keep_string(struct engine *engine, uint64_t id)
{
    const struct capture_blob *blob = &engine->segment->blobs[id];
    return (struct kept){
        (uint32_t)names_add_blob(engine->names, engine->segment, id, engine->string_size),
        .is_cut = capture_blob_is_short(blob, engine->string_size),
        .is_long_path = blob->truncated && capture_path_is_cut(blob->bytes)};
}

uint64_t engine_keep(struct engine *engine, const struct capture_field *field, uint64_t value)
{
    if (field->kind == FIELD_INTEGER || value < FACT_FIRST_ID)
        return value;
    struct kept kept = field->kind == FIELD_STACK ? keep_stack(engine, value, field->limit)
                                                  : keep_string(engine, value);
    struct map_entry *uses =
        kept.word == NAMES_FAILED ? NULL : map_insert(&engine->kept, kept.word);
    if (!uses) {
        fault_no_memory(engine);
        return FACT_NOT_TAKEN;
    }
    uses->number++;
    engine->made_names = true;
    return pack(kept);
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
    return word && is_exact ? pack((struct kept){.word = (uint32_t)word}) : FACT_NOT_TAKEN;
}

bool engine_lack_memory(struct engine *engine)
{
    return fault_no_memory(engine);
}
