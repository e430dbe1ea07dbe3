/*
 * Strings and stacks that a later event is to have. An id holds only in its own segment, so these
 * are kept as names, in a value that engine_fire() takes for such a field in place of an id.
 */
#ifndef ANALYZE_ENGINE_KEPT_H
#define ANALYZE_ENGINE_KEPT_H

#include "analyze/engine/engine.h"

/*
 * For a value in the current round, which `field` is to get. It lasts until it is let go. A stack
 * is cut to the field's limit, and an integer is itself.
 */
uint64_t engine_keep(struct engine *engine, const struct capture_field *field, uint64_t value);
void engine_let_go(struct engine *engine, uint64_t kept);

/* Such a value for the name of a thread's process. It lasts as long as the segment. */
uint64_t engine_process_name(struct engine *engine, uint32_t thread);

/* Stops the engine as if it had run out of memory itself. Returns false. */
bool engine_lack_memory(struct engine *engine);

/* For the engine's own files. */

struct kept {
    uint32_t word;
    uint16_t depth; /* of a stack as it was recorded, as is `end` */
    enum capture_stack_end end;
    bool is_cut, is_long_path;
};

#define KEPT_MARK (UINT64_C(1) << 63)

static inline struct kept kept_unpack(uint64_t value)
{
    return (struct kept){(uint32_t)value, (uint16_t)(value >> 32),
                         (enum capture_stack_end)(value >> 48 & 0xff), value >> 56 & 1,
                         value >> 57 & 1};
}

#endif
