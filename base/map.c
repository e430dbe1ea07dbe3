#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

/* Salted with the table's address, so that a crafted capture cannot choose keys that collide. */
static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_integer(key ^ (uintptr_t)map->entries) & (map->capacity - 1);
}

static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].used && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *slot_for(&larger, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = larger;
    return true;
}

struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (map->count == 0)
        return NULL;
    struct map_entry *entry = slot_for(map, key);
    return entry->used ? entry : NULL;
}

struct map_entry *map_insert(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (entry)
        return entry;
    if (map->count * 3 >= map->capacity * 2 && !grow(map))
        return NULL;
    entry = slot_for(map, key);
    *entry = (struct map_entry){.key = key, .used = true};
    map->count++;
    return entry;
}

/* Later entries of the run move back into the hole, so there are no tombstones. */
void map_remove(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].used; at = (at + 1) & mask) {
        size_t home = home_of(map, map->entries[at].key);
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *after)
{
    for (size_t at = after ? (size_t)(after - map->entries) + 1 : 0; at < map->capacity; at++)
        if (map->entries[at].used)
            return &map->entries[at];
    return NULL;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
