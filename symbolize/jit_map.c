/*
 * The file grows while we read it and its ranges overlap, so sorting will not do. Its lines are
 * treated as mappings instead: each replaces what it overlaps, however often an address is reused.
 */
#include "symbolize/jit_map.h"

#include <unistd.h>

#include "base/hash.h"

enum {
    MAX_SIZE_BITS = 34,
    MAX_MEMORY = 128 << 20, /* past it, older names are dropped */
    BLOCK_SIZE = 64 << 10,  /* also the longest line */
    MAX_BLOCKS_PER_UPDATE = 4096,
    TAIL_SIZE = 64,
};

static void drop_names(struct jit_map *map)
{
    arena_free(&map->arena);
    space_free(&map->code);
}

void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, struct span name)
{
    if (map->arena.size > MAX_MEMORY)
        drop_names(map);
    if (size == 0 || size > UINT64_C(1) << MAX_SIZE_BITS || start + size < start)
        return;
    struct symbol *symbol = ARENA_NEW(&map->arena, struct symbol);
    size_t length = MIN_OF(span_size(name), (size_t)BLOCK_SIZE);
    const char *copy = arena_copy(&map->arena, name.at, length);
    if (!symbol || !copy)
        return;
    *symbol = (struct symbol){
        .start = start, .size = size, .name = copy, .name_length = (uint32_t)strlen(copy)};
    space_map(&map->code,
              &(struct mapping){.start = start, .end = start + size, .backing = symbol});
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

const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(&map->code, address);
    return mapping ? mapping->backing : NULL;
}

void jit_map_free(struct jit_map *map)
{
    drop_names(map);
    *map = (struct jit_map){0};
}
