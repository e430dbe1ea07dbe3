#include "format/read/ranges.h"

bool ranges_add(struct ranges *ranges, uint64_t group, uint64_t start, uint64_t end, uint64_t since)
{
    struct range range = {group, start, end, since, .item = (uint32_t)ranges->all.count};
    return VECTOR_PUSH(&ranges->all, range);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->start, b->start);
}

static size_t run_start(const struct ranges *ranges, size_t run)
{
    return run > 0 ? ranges->run_ends[run - 1] : 0;
}

void ranges_settle(struct ranges *ranges)
{
    size_t start = run_start(ranges, ranges->run_count), end = ranges->all.count;
    if (start == end)
        return;
    while (start > 0 && start - run_start(ranges, ranges->run_count - 1) < 2 * (end - start))
        start = run_start(ranges, --ranges->run_count);
    ranges->run_ends[ranges->run_count++] = end;

    struct range *all = ranges->all.items;
    vector_sort(all + start, end - start, sizeof *all, compare_ranges);
    for (size_t i = start; i < end; i++) {
        bool continues = i > start && all[i - 1].group == all[i].group;
        all[i].reach = MAX_OF(all[i].end, continues ? all[i - 1].reach : 0);
    }
}

/* The first range of the run that starts after the point. */
static size_t find_after(const struct ranges *ranges, size_t run, uint64_t group, uint64_t point)
{
    const struct range key = {.group = group, .start = point};
    size_t low = run_start(ranges, run), high = ranges->run_ends[run];
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_ranges(&ranges->all.items[middle], &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_later(const struct range *a, const struct range *b)
{
    return a->since != b->since ? a->since > b->since : a->item > b->item;
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t group, uint64_t point, uint64_t time,
                     uint32_t item_limit)
{
    const struct range *best = NULL;
    for (size_t run = 0; run < ranges->run_count; run++) {
        for (size_t at = find_after(ranges, run, group, point); at > run_start(ranges, run); at--) {
            const struct range *range = &ranges->all.items[at - 1];
            if (range->group != group || range->reach <= point)
                break;
            if (point < range->end && range->since <= time && range->item < item_limit &&
                (!best || is_later(range, best)))
                best = range;
        }
    }
    return best ? best->item : RANGE_NONE;
}
