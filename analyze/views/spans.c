#include "analyze/views/spans.h"

enum {
    USUAL_MOST_SPANS = 300000,  /* a page parses them in a blink, and has far fewer pixels */
    MOST_SPANS_OF_LANE = 40000, /* a page draws a row of them within one frame */
    FINEST_RESOLUTION = 1000,
};

size_t spans_add_lane(struct span_lanes *all, bool adds)
{
    all->has_no_memory |= !VECTOR_PUSH(&all->lanes, (struct span_lane){.adds = adds});
    return all->lanes.count - 1;
}

static inline bool absorb(struct time_span *last, const struct time_span *next, bool adds,
                          uint64_t resolution)
{
    if (resolution == 0 || next->until - last->from > resolution)
        return false;
    for (size_t i = 0; i < COUNT_OF(last->values); i++)
        if (adds || next->longest > last->longest)
            last->values[i] = (adds ? last->values[i] : 0) + next->values[i];
    last->until = next->until;
    last->count += next->count;
    last->longest = MAX_OF(last->longest, next->longest);
    return true;
}

static size_t merge_lane(struct span_lane *lane, uint64_t resolution)
{
    struct time_span *kept = lane->spans.items;
    size_t count = 0;
    VECTOR_EACH(span, &lane->spans)
        if (count == 0 || !absorb(&kept[count - 1], span, lane->adds, resolution))
            kept[count++] = *span;
    return lane->spans.count = count;
}

/* Each lane keeps a span at least, so with very many lanes the limit has to grow. */
static void coarsen(struct span_lanes *all, const struct span_lane *grown)
{
    size_t wanted = USUAL_MOST_SPANS * 3 / 4 + all->lanes.count;
    while ((all->span_count > wanted || grown->spans.count > MOST_SPANS_OF_LANE * 3 / 4) &&
           all->resolution <= UINT64_MAX / 2) {
        all->resolution = MAX_OF(2 * all->resolution, (uint64_t)FINEST_RESOLUTION);
        all->span_count = 0;
        VECTOR_EACH(lane, &all->lanes)
            all->span_count += merge_lane(lane, all->resolution);
    }
    all->most_spans = MAX_OF(wanted, all->span_count) / 3 * 4;
}

void spans_add(struct span_lanes *all, size_t lane_number, uint64_t from, uint64_t until,
               uint64_t first, uint64_t second)
{
    if (all->has_no_memory)
        return;
    struct span_lane *lane = &all->lanes.items[lane_number];
    const struct time_span span = {from, until, 1, {first, second}, until - from};
    if (lane->spans.count > 0 &&
        absorb(&lane->spans.items[lane->spans.count - 1], &span, lane->adds, all->resolution))
        return;
    all->has_no_memory = !VECTOR_PUSH(&lane->spans, span);
    if (++all->span_count > all->most_spans || lane->spans.count > MOST_SPANS_OF_LANE)
        coarsen(all, lane);
}

void spans_free(struct span_lanes *all)
{
    VECTOR_EACH(lane, &all->lanes)
        VECTOR_FREE(&lane->spans);
    VECTOR_FREE(&all->lanes);
}
