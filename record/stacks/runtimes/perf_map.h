/* The part of perf_map.c that outlasts an event: names that a process writes only later. */
#ifndef RECORD_STACKS_RUNTIMES_PERF_MAP_H
#define RECORD_STACKS_RUNTIMES_PERF_MAP_H

#include "record/stacks/images.h"

/* Set `clock_offset`, and leave the rest zero. */
struct perf_maps {
    int64_t clock_offset;           /* from this process's CLOCK_MONOTONIC to the time of events */
    VECTOR(struct image *) waiting; /* generated code that has frames without names */
    uint32_t advised;               /* a bit for each piece of advice that was given */
};

/*
 * Reads again the maps of the waiting images, defines the names that have come, and marks the
 * images that wait on. For a process that is gone without a map, or for any at the end, it notes
 * how to get one.
 */
void perf_maps_revisit(struct perf_maps *maps, struct capture_writer *writer,
                       const struct patience *patience, bool is_ending);

void perf_maps_free(struct perf_maps *maps);

#endif
