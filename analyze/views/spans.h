/*
 * Spans of time in lanes, in bounded memory. They are kept one by one until there are too many.
 * Then the resolution doubles, and neighbours that together last no longer than it become one span.
 */
#ifndef ANALYZE_VIEWS_SPANS_H
#define ANALYZE_VIEWS_SPANS_H

#include <stdint.h>

#include "base/vector.h"

struct time_span {
    uint64_t from, until;
    uint64_t count;     /* how many it stands for */
    uint64_t values[2]; /* sums in a lane that adds, else those of the longest */
    uint64_t longest;
};

struct span_lane {
    VECTOR(struct time_span) spans; /* in order */
    bool adds;
};

/* A zeroed one is empty, and has a resolution of 0, which merges nothing. */
struct span_lanes {
    VECTOR(struct span_lane) lanes;
    uint64_t resolution;
    size_t span_count, most_spans;
    bool has_no_memory;
};

/* Gives the new lane's number. */
size_t spans_add_lane(struct span_lanes *all, bool adds);

/* It must not start before the lane's last span ends. */
void spans_add(struct span_lanes *all, size_t lane, uint64_t from, uint64_t until, uint64_t first,
               uint64_t second);

void spans_free(struct span_lanes *all);

#endif
