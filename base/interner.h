/*
 * Gives each distinct run of bytes a number, counting from 0 in order of first appearance.
 * With a vector beside it, it is a table keyed by strings. A zeroed interner is empty.
 */
#ifndef BASE_INTERNER_H
#define BASE_INTERNER_H

#include <stdint.h>

#include "base/arena.h"
#include "base/vector.h"

#define INTERNER_NONE UINT32_MAX

struct interned {
    const char *bytes; /* aligned for any type, NUL-terminated, in place until interner_free() */
    uint32_t size;
    uint32_t hash;
};

struct interner {
    VECTOR(struct interned) entries; /* indexed by number */
    uint32_t *slots;                 /* number + 1, or 0 when free */
    size_t slot_count;
    uint64_t seed;
    struct arena arena;
};

/* The number of these bytes, which are copied if new. INTERNER_NONE when memory runs out. */
uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* The same for each key in turn, and faster. It sets their hashes. False when memory runs out. */
bool interner_add_all(struct interner *interner, struct interned *keys, size_t count,
                      uint32_t *numbers);
/* INTERNER_NONE when absent. */
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);

void interner_free(struct interner *interner);

#endif
