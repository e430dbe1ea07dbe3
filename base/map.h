/* A hash table from 64-bit keys to a number or a pointer. A zeroed map is empty. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    union {
        uint64_t number;
        void *pointer;
    };
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* An entry stays in place until the next map_insert() or map_remove(). */
struct map_entry *map_find(const struct map *map, uint64_t key);
/* The key's entry, added with a zero value if it was absent. NULL when memory runs out. */
struct map_entry *map_insert(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);

/* Visits entries in an order that differs from run to run. Start with `after` NULL. */
struct map_entry *map_next(const struct map *map, const struct map_entry *after);

void map_free(struct map *map);

#endif
