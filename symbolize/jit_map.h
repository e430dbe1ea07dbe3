/*
 * The names that a JIT compiler writes to /tmp/perf-PID.map, a line for each piece of code:
 * "START SIZE name", with both numbers in hexadecimal. A later line replaces earlier ones from the
 * time that it was written, which only watching the file can tell. A zeroed map is empty.
 */
#ifndef SYMBOLIZE_JIT_MAP_H
#define SYMBOLIZE_JIT_MAP_H

#include "base/arena.h"
#include "symbolize/spaces.h"
#include "symbolize/symbol_table.h"
#include "symbolize/text.h"

/* Something was written between these times. */
struct jit_period {
    uint64_t after, before;
};

#define JIT_ANY_TIME ((struct jit_period){0, UINT64_MAX})

/* The file grew to `size` in this period, and its last line came after `last_after`. */
struct jit_growth {
    uint64_t size;
    struct jit_period period;
    uint64_t last_after;
};

struct jit_map {
    struct arena arena;
    struct space code;  /* each mapping's backing is its line */
    uint64_t consumed;  /* bytes of the file, up to the end of its last whole line */
    uint64_t tail_hash; /* of the last bytes of those */

    /* A queue of the lines that still know what they replaced. */
    struct jit_line *oldest, *newest;
    size_t queued;
};

/* Copies the name. A range that is empty or absurdly large is ignored. */
void jit_map_add(struct jit_map *map, uint64_t start, uint64_t size, struct text_cursor name,
                 struct jit_period period);

/* Takes the whole lines of `text`, skipping malformed ones, and returns how many bytes they are. */
size_t jit_map_add_lines(struct jit_map *map, const char *text, size_t size,
                         struct jit_period period);

/* Takes what the file has gained, or all of it up to that size if it was rewritten. */
void jit_map_update(struct jit_map *map, int fd, const struct jit_growth *growth);

/* By the last line. Valid, as are the names below, until the map next changes. */
const struct symbol *jit_map_latest(const struct jit_map *map, uint64_t address);

/*
 * The code at an address and a time, or NULL. If no line had been written by then, the first one
 * counts. Where the time does not tell two lines apart, the name is empty.
 */
const struct symbol *jit_map_find(const struct jit_map *map, uint64_t address, uint64_t time,
                                  struct symbol *found);

/* Frees what only times before this one need. For those, replaced code then has an empty name. */
void jit_map_settle(struct jit_map *map, uint64_t time);

void jit_map_free(struct jit_map *map);

#endif
