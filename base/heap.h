/*
 * Binary heaps for k-way merges, kept in an array that the caller owns. A merge reads items[0],
 * then either gives it a later key and sifts it down, or pops it.
 *
 *     HEAP_DEFINE(heads, struct head, comes_first)
 *
 * takes `bool comes_first(const struct head *a, const struct head *b)`, and defines:
 *
 *     heads_build(items, count)            puts the items in heap order, with the first on top
 *     heads_sift_down(items, count, at)    restores that order after items[at] has become later
 *     heads_pop(items, &count)             removes the top, which must exist
 *     heads_first_child(items, count, at)  the index of the earlier child of items[at], or one
 *                                          that is not below `count` if it has none
 *
 * Equal items come out in no particular order, so a stable merge breaks ties in `comes_first`.
 * The merges run once for each event, so this is a macro: the comparison is inlined.
 */
#ifndef BASE_HEAP_H
#define BASE_HEAP_H

#include <stdbool.h>
#include <stddef.h>

#define HEAP_FUNCTION static inline __attribute__((always_inline, unused))

#define HEAP_DEFINE(name, type, comes_first)                                              \
    HEAP_FUNCTION size_t name##_first_child(__typeof__(type) const *items, size_t count,  \
                                            size_t at)                                    \
    {                                                                                     \
        size_t left = 2 * at + 1;                                                         \
        return left + (left + 1 < count && comes_first(&items[left + 1], &items[left]));  \
    }                                                                                     \
                                                                                          \
    HEAP_FUNCTION void name##_sift_down(__typeof__(type) *items, size_t count, size_t at) \
    {                                                                                     \
        while (2 * at + 1 < count) {                                                      \
            size_t child = name##_first_child(items, count, at);                          \
            if (!comes_first(&items[child], &items[at]))                                  \
                return;                                                                   \
            __typeof__(type) moved = items[at];                                           \
            items[at] = items[child];                                                     \
            items[child] = moved;                                                         \
            at = child;                                                                   \
        }                                                                                 \
    }                                                                                     \
                                                                                          \
    HEAP_FUNCTION void name##_build(__typeof__(type) *items, size_t count)                \
    {                                                                                     \
        for (size_t at = count / 2; at-- > 0;)                                            \
            name##_sift_down(items, count, at);                                           \
    }                                                                                     \
                                                                                          \
    HEAP_FUNCTION void name##_pop(__typeof__(type) *items, size_t *count)                 \
    {                                                                                     \
        items[0] = items[--*count];                                                       \
        name##_sift_down(items, *count, 0);                                               \
    }

#endif
