/*
 * Strings and stacks that a later event is to have. An id holds only in its own segment, so these
 * are kept as names, in a value that engine_fire() takes for such a field in place of an id.
 */
#ifndef ANALYZE_ENGINE_KEPT_H
#define ANALYZE_ENGINE_KEPT_H

#include "analyze/engine/engine.h"

/* For a field's value in the current round. It lasts until it is let go. An integer is itself. */
uint64_t engine_keep(struct engine *engine, enum capture_field_kind kind, uint64_t value);
void engine_let_go(struct engine *engine, uint64_t kept);

/* Such a value for the name of a thread's process. It lasts as long as the segment. */
uint64_t engine_process_name(struct engine *engine, uint32_t thread);

/* Stops the engine as if it had run out of memory itself. Returns false. */
bool engine_lack_memory(struct engine *engine);

/* For the engine's own files. */

struct kept {
    uint32_t word;
    uint16_t depth;
    uint8_t end; /* an enum capture_stack_end or kept_string_end */
};

enum kept_string_end {
    KEPT_WHOLE,
    KEPT_SHORT,
    KEPT_LONG_PATH,
};

#define KEPT_MARK (UINT64_C(1) << 63)

static inline struct kept kept_unpack(uint64_t value)
{
    return (struct kept){(uint32_t)value, (uint16_t)(value >> 32), (uint8_t)(value >> 48)};
}

#endif
