/* Memory for things that die together. A zeroed arena is ready to use. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include <stddef.h>

#include "base/macros.h"

struct arena {
    struct arena_block *blocks;
    size_t size; /* bytes taken from the system */
};

/* Zeroed memory, aligned for any type. These return NULL when memory runs out. */
void *arena_alloc(struct arena *arena, size_t size);
void *arena_array(struct arena *arena, size_t count, size_t item_size);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* Copies end with an extra NUL. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Frees everything and leaves the arena ready to use. */
void arena_free(struct arena *arena);

#endif
