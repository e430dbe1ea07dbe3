/* Watches a perf map grow, on a thread of its own, to learn when each of its lines was written. */
#ifndef RECORD_STACKS_RUNTIMES_MAP_GROWTH_H
#define RECORD_STACKS_RUNTIMES_MAP_GROWTH_H

#include "symbolize/jit_map.h"

/* Any of these may block. Times are by this process's CLOCK_MONOTONIC. */
struct map_growth;

/* Takes over `fd`, also on failure. */
struct map_growth *map_growth_open(int fd);
/* Takes NULL. */
void map_growth_close(struct map_growth *growth);

/* Whether `fd` is the watched file. Takes NULL. */
bool map_growth_watches(const struct map_growth *growth, int fd);

/* Brings the map up to date. False if the file has not changed. */
bool map_growth_read(struct map_growth *growth, struct jit_map *map);

#endif
