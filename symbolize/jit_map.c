/*
 * The file grows while we read it and its ranges overlap, so sorting will not do. Each range is
 * filed instead under the one or two buckets that it touches, at the level whose buckets are just
 * large enough for it. A lookup tries one bucket at each level, and the latest line wins.
 */
#include "symbolize/jit_map.h"

#include <unistd.h>

#include "base/hash.h"

enum {
    FIRST_LEVEL_BITS = 10,
    BITS_PER_LEVEL = 4,
    LEVEL_COUNT = 7,
    MAX_MEMORY = 128 << 20, /* past it, older names are dropped */
    BLOCK_SIZE = 64 << 10,  /* also the longest line */
    MAX_BLOCKS_PER_UPDATE = 4096,
    TAIL_SIZE = 64,
};

struct jit_entry {
    struct symbol symbol;
    uint64_t line;
    const struct jit_entry *older[2]; /* in the bucket of its start, and in the next */
};

static unsigned bits_of(unsigned level)
{
    return FIRST_LEVEL_BITS + level * BITS_PER_LEVEL;
}

static uint64_t bucket_of(uint64_t address, unsigned level)
{
    return (address >> bits_of(level)) * LEVEL_COUNT + level;
}

static void file_under(struct jit_map *map, struct jit_entry *entry, uint64_t key, size_t side)
{
    struct map_entry *bucket = map_insert(&map->buckets, key);
    if (bucket) {
        entry->older[side] = bucket->pointer;
        bucket->pointer = entry;
    }
}

static void drop_names(struct jit_map *map)
{
    arena_free(&map->arena);
    map_free(&map->buckets);
    map->levels_in_use = 0;
}

void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, struct span name)
{
    if (map->arena.size > MAX_MEMORY)
        drop_names(map);
    unsigned level = 0;
    while (level < LEVEL_COUNT && size > UINT64_C(1) << bits_of(level))
        level++;
    if (size == 0 || level == LEVEL_COUNT || start + size < start)
        return;
    struct jit_entry *entry = ARENA_NEW(&map->arena, struct jit_entry);
    size_t length = MIN_OF(span_size(name), (size_t)BLOCK_SIZE);
    const char *copy = arena_copy(&map->arena, name.at, length);
    if (!entry || !copy)
        return;
    entry->symbol = (struct symbol){
        .start = start, .size = size, .name = copy, .name_length = (uint32_t)strlen(copy)};
    entry->line = ++map->line_count;
    map->levels_in_use |= 1U << level;
    uint64_t first = bucket_of(start, level), last = bucket_of(start + size - 1, level);
    file_under(map, entry, first, 0);
    if (last != first)
        file_under(map, entry, last, 1);
}

size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size)
{
    struct span rest = {text, text + size}, line;
    while (span_take_line(&rest, &line)) {
        uint64_t start, length;
        if (span_take_hex(&line, &start) && span_take_hex(&line, &length) && span_size(line) > 0)
            jit_map_add(map, start, length, line);
    }
    return (size_t)(rest.at - text);
}

static uint64_t hash_tail(int fd, uint64_t end)
{
    char tail[TAIL_SIZE];
    size_t size = (size_t)MIN_OF(end, sizeof tail);
    ssize_t got = pread(fd, tail, size, (off_t)(end - size));
    return got > 0 ? hash_bytes(tail, (size_t)got, 0) : 0;
}

void jit_map_update(struct jit_map *map, int fd)
{
    if (hash_tail(fd, map->consumed) != map->tail_hash)
        jit_map_free(map);
    char *block = malloc(BLOCK_SIZE);
    ssize_t got = BLOCK_SIZE;
    for (int i = 0; block && got == BLOCK_SIZE && i < MAX_BLOCKS_PER_UPDATE; i++) {
        got = pread(fd, block, BLOCK_SIZE, (off_t)map->consumed);
        size_t used = got > 0 ? jit_map_add_lines(map, block, (size_t)got) : 0;
        map->consumed += used == 0 && got == BLOCK_SIZE ? BLOCK_SIZE : used;
    }
    free(block);
    map->tail_hash = hash_tail(fd, map->consumed);
}

static const struct jit_entry *find_at_level(const struct jit_map *map, uint64_t address,
                                             unsigned level)
{
    uint64_t key = bucket_of(address, level);
    const struct map_entry *bucket = map_find(&map->buckets, key);
    const struct jit_entry *entry = bucket ? bucket->pointer : NULL;
    while (entry && address - entry->symbol.start >= entry->symbol.size)
        entry = entry->older[bucket_of(entry->symbol.start, level) != key];
    return entry;
}

const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct jit_entry *latest = NULL;
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        const struct jit_entry *entry =
            map->levels_in_use >> level & 1 ? find_at_level(map, address, level) : NULL;
        if (entry && (!latest || entry->line > latest->line))
            latest = entry;
    }
    return latest ? &latest->symbol : NULL;
}

void jit_map_free(struct jit_map *map)
{
    drop_names(map);
    *map = (struct jit_map){0};
}
