/*
 * The names that a JIT compiler writes to /tmp/perf-PID.map, a line for each piece of code:
 * "START SIZE name", with both numbers in hexadecimal. A later line overrides earlier ones.
 * A zeroed map is empty.
 */
#ifndef SYMBOLIZE_JIT_MAP_H
#define SYMBOLIZE_JIT_MAP_H

#include "base/arena.h"
#include "symbolize/spaces.h"
#include "symbolize/symbol_table.h"
#include "symbolize/text.h"

struct jit_map {
    struct arena arena;
    struct space code;  /* each mapping's backing is its symbol */
    uint64_t consumed;  /* bytes of the file, up to the end of its last whole line */
    uint64_t tail_hash; /* of the last bytes of those */
};

/* Copies the name. A range that is empty or absurdly large is ignored. */
void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, struct span name);

/* Takes the whole lines of `text`, skipping malformed ones, and returns how many bytes they are. */
size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size);

/* Takes what was appended to the file since the last call, or all of it if it was rewritten. */
void jit_map_update(struct jit_map *map, int fd);

/* Valid until the map next changes. */
const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address);

void jit_map_free(struct jit_map *map);

#endif
