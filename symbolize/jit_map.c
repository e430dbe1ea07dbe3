/*
 * The file grows while we read it and its ranges overlap, so sorting will not do. Its lines are
 * treated as mappings instead: each replaces what it overlaps, however often an address is reused.
 * A line that replaces something keeps the mappings from before it, for events that came earlier.
 */
#include "symbolize/jit_map.h"

#include <unistd.h>

#include "base/hash.h"

enum {
    MAX_SIZE_BITS = 34,
    MAX_MEMORY = 128 << 20, /* past it, older names are dropped */
    BLOCK_SIZE = 64 << 10,  /* also the longest line */
    MAX_UPDATE = 256 << 20, /* of more than this, only the end is read */
    MAX_QUEUED = 1 << 15,
    MAX_REPLACEMENTS = 64, /* that one look-up goes back through */
    TAIL_SIZE = 64,
};

struct jit_line {
    struct symbol symbol;
    struct jit_period period;
    bool replaces, is_queued;
    struct space earlier; /* while it is queued */
    struct jit_line *next;
};

static void dequeue(struct jit_map *map)
{
    struct jit_line *line = map->oldest;
    space_free(&line->earlier);
    line->is_queued = false;
    map->oldest = line->next;
    map->queued--;
}

static void enqueue(struct jit_map *map, struct jit_line *line)
{
    if (map->queued == MAX_QUEUED)
        dequeue(map);
    line->replaces = line->is_queued = true;
    line->earlier = space_copy(&map->code);
    *(map->oldest ? &map->newest->next : &map->oldest) = line;
    map->newest = line;
    map->queued++;
}

void jit_map_settle(struct jit_map *map, uint64_t time)
{
    while (map->oldest && map->oldest->period.before <= time)
        dequeue(map);
}

static void drop_names(struct jit_map *map)
{
    jit_map_settle(map, UINT64_MAX);
    arena_free(&map->arena);
    space_free(&map->code);
}

void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, struct text_cursor name,
                 struct jit_period period)
{
    if (map->arena.size > MAX_MEMORY)
        drop_names(map);
    if (size == 0 || size > UINT64_C(1) << MAX_SIZE_BITS || start + size < start)
        return;
    struct jit_line *line = ARENA_NEW(&map->arena, struct jit_line);
    size_t length = MIN_OF(span_size(name), (size_t)BLOCK_SIZE);
    const char *copy = arena_copy(&map->arena, name.at, length);
    if (!line || !copy)
        return;
    *line = (struct jit_line){.symbol = {.start = start,
                                         .size = size,
                                         .name = copy,
                                         .name_length = (uint32_t)strlen(copy)},
                              .period = period};
    if (space_overlaps(&map->code, start, start + size))
        enqueue(map, line);
    space_map(&map->code, &(struct mapping){.start = start, .end = start + size, .backing = line});
}

/* `last_after` is for a line that ends the text. */
static size_t add_lines(struct jit_map *map, struct text_cursor text, struct jit_period period,
                        uint64_t last_after)
{
    struct text_cursor rest = text, line;
    while (span_take_line(&rest, &line)) {
        uint64_t start, length;
        if (rest.at == rest.end)
            period.after = last_after;
        if (span_take_hex(&line, &start) && span_take_hex(&line, &length) && span_size(line) > 0)
            jit_map_add(map, start, length, line, period);
    }
    return (size_t)(rest.at - text.at);
}

size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size,
                         struct jit_period period)
{
    return add_lines(map, (struct text_cursor){text, text + size}, period, period.after);
}

static uint64_t hash_tail(int fd, uint64_t end)
{
    char tail[TAIL_SIZE];
    size_t size = (size_t)MIN_OF(end, sizeof tail);
    ssize_t got = pread(fd, tail, size, (off_t)(end - size));
    return got > 0 ? hash_bytes(tail, (size_t)got, 0) : 0;
}

/* False at the end of what can be read. `skips` passes over the rest of a line. */
static bool read_block(struct jit_map *map, int fd, const struct jit_growth *growth, char *block,
                       bool *skips)
{
    size_t wanted = (size_t)MIN_OF(growth->size - map->consumed, (uint64_t)BLOCK_SIZE);
    ssize_t got = pread(fd, block, wanted, (off_t)map->consumed);
    if (got <= 0)
        return false;
    struct text_cursor text = {block, block + got}, skipped;
    bool is_last = map->consumed + (size_t)got == growth->size;
    if (*skips)
        *skips = !span_take_line(&text, &skipped);
    size_t used =
        (size_t)(text.at - block) +
        add_lines(map, text, growth->period, is_last ? growth->last_after : growth->period.after);
    *skips |= used == 0;
    map->consumed += used == 0 && got == BLOCK_SIZE ? BLOCK_SIZE : used;
    return got == BLOCK_SIZE;
}

void jit_map_update(struct jit_map *map, int fd, const struct jit_growth *growth)
{
    if (hash_tail(fd, map->consumed) != map->tail_hash)
        jit_map_free(map);
    bool skips = growth->size > map->consumed + MAX_UPDATE;
    if (skips) {
        drop_names(map);
        map->consumed = growth->size - MAX_UPDATE;
    }
    char *block = malloc(BLOCK_SIZE);
    for (bool goes_on = block; goes_on && map->consumed < growth->size;)
        goes_on = read_block(map, fd, growth, block, &skips);
    free(block);
    map->tail_hash = hash_tail(fd, map->consumed);
}

static const struct jit_line *line_at(const struct space *code, uint64_t address)
{
    const struct mapping *mapping = space_mapping_at(code, address);
    return mapping ? mapping->backing : NULL;
}

const struct symbol *jit_map_latest(const struct jit_map *map, uint64_t address)
{
    const struct jit_line *line = line_at(&map->code, address);
    return line ? &line->symbol : NULL;
}

static bool is_same(const struct symbol *a, const struct symbol *b)
{
    return a->start == b->start && strcmp(a->name, b->name) == 0;
}

const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time,
                                  struct symbol *found)
{
    const struct jit_line *line = line_at(&map->code, address);
    if (!line)
        return NULL;
    for (int i = 0; line->replaces && line->period.before > time; i++) {
        const struct jit_line *older = line_at(&line->earlier, address);
        if (!older && line->is_queued)
            break;
        if (!older || i == MAX_REPLACEMENTS ||
            (line->period.after < time && !is_same(&line->symbol, &older->symbol))) {
            *found = (struct symbol){line->symbol.start, line->symbol.size, .name = ""};
            return found;
        }
        line = older;
    }
    *found = line->symbol;
    return found;
}

void jit_map_free(struct jit_map *map)
{
    drop_names(map);
    *map = (struct jit_map){0};
}
