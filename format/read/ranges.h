/*
 * Finds the range that covers a point, among ranges that keep arriving. They are kept as a few
 * sorted runs of falling size, so that neither adding nor finding takes time in proportion to all.
 * Within a run, the ranges of one group form an interval tree: the middle one of any stretch is the
 * root of its two halves, and sums them up, so that a search can pass over what cannot matter.
 */
#ifndef FORMAT_READ_RANGES_H
#define FORMAT_READ_RANGES_H

#include <stdint.h>

#include "base/vector.h"

struct range {
    uint64_t group, start, end, since;
    uint64_t reach, earliest, latest; /* of its tree: the greatest end, and the span of `since` */
    uint32_t item;
};

struct ranges {
    VECTOR(struct range) all;
    size_t run_ends[64];
    size_t run_count;
};

#define RANGE_NONE UINT32_MAX

/* Items count up from 0. A range cannot be found until the next ranges_settle(). */
bool ranges_add(struct ranges *ranges, uint64_t group, uint64_t start, uint64_t end,
                uint64_t since);
void ranges_settle(struct ranges *ranges);

/* Of the items below `item_limit` that cover the point by `time`: the latest, then the last. */
uint32_t ranges_find(const struct ranges *ranges, uint64_t group, uint64_t point, uint64_t time,
                     uint32_t item_limit);

#endif
