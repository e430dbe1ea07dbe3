/* Growable arrays of any type. A zeroed vector is empty. Growing one moves its items. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/macros.h"

#define VECTOR(type)             \
    struct {                     \
        __typeof__(type) *items; \
        size_t count;            \
        size_t capacity;         \
    }

/* Makes room for `wanted` items in all. False when memory runs out; the vector is unchanged. */
#define VECTOR_RESERVE(vector, wanted)                                                            \
    ((wanted) <= (vector)->capacity || vector_grow(&(vector)->items, &(vector)->capacity, wanted, \
                                                   sizeof(__typeof__(*(vector)->items))))

/* Empties it and makes room likewise, for a large one: nothing is copied, and little is spare. */
#define VECTOR_RENEW(vector, wanted)   \
    ((vector)->count = 0,              \
     (wanted) <= (vector)->capacity || \
         (VECTOR_FREE(vector), VECTOR_RESERVE(vector, (wanted) + (wanted) / 8)))

/* Appends one item. False when memory runs out. */
#define VECTOR_PUSH(vector, ...)                    \
    (VECTOR_RESERVE(vector, (vector)->count + 1) && \
     ((vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++, true))

/* `item` points to each item in turn. */
#define VECTOR_EACH(item, vector)                                \
    for (__typeof__((vector)->items + 0) item = (vector)->items; \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare) \
    vector_sort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)

#define VECTOR_FREE(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

bool vector_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size) MUST_CHECK;
void vector_sort(void *items, size_t count, size_t item_size,
                 int (*compare)(const void *, const void *));

#endif
