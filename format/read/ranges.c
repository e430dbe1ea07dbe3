#include "format/read/ranges.h"

bool ranges_add(struct ranges *ranges, uint64_t group, uint64_t start, uint64_t end, uint64_t since)
{
    struct range range = {group, start, end, since, .item = (uint32_t)ranges->all.count};
    return VECTOR_PUSH(&ranges->all, range);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->since, b->since);
}

/* Gives the root of a stretch, which is not empty. */
static const struct range *sum_up(struct range *all, size_t count)
{
    size_t middle = count / 2, above = count - middle - 1;
    struct range *root = &all[middle];
    const struct range *children[] = {middle ? sum_up(all, middle) : root,
                                      above ? sum_up(root + 1, above) : root};
    root->reach = root->end;
    root->earliest = root->latest = root->since;
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        root->reach = MAX_OF(root->reach, children[i]->reach);
        root->earliest = MIN_OF(root->earliest, children[i]->earliest);
        root->latest = MAX_OF(root->latest, children[i]->latest);
    }
    return root;
}

/* The first range from `low` up to `high` whose group is not below this one, or else is above it.
 */
static size_t find_group(const struct range *all, size_t low, size_t high, uint64_t group,
                         bool is_above)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].group < group || (is_above && all[middle].group == group))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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
    for (size_t next; start < end; start = next) {
        next = find_group(all, start, end, all[start].group, true);
        sum_up(all + start, next - start);
    }
}

static bool is_later(const struct range *a, const struct range *b)
{
    return a->since != b->since ? a->since > b->since : a->item > b->item;
}

struct search {
    uint64_t point, time;
    uint32_t item_limit;
    const struct range *best;
};

/* The upper half goes first: of ranges that start at one place, it has the later ones. */
static void search_tree(struct search *search, const struct range *all, size_t count)
{
    for (; count > 0; count /= 2) {
        const struct range *root = &all[count / 2];
        if (root->reach <= search->point || root->earliest > search->time ||
            (search->best && root->latest < search->best->since))
            return;
        if (root->start > search->point)
            continue;
        search_tree(search, root + 1, count - count / 2 - 1);
        if (search->point < root->end && root->since <= search->time &&
            root->item < search->item_limit && (!search->best || is_later(root, search->best)))
            search->best = root;
    }
}

uint32_t ranges_find(const struct ranges *ranges, uint64_t group, uint64_t point, uint64_t time,
                     uint32_t item_limit)
{
    const struct range *all = ranges->all.items;
    struct search search = {point, time, item_limit, NULL};
    for (size_t run = 0; run < ranges->run_count; run++) {
        size_t end = ranges->run_ends[run];
        size_t first = find_group(all, run_start(ranges, run), end, group, false);
        search_tree(&search, all + first, find_group(all, first, end, group, true) - first);
    }
    return search.best ? search.best->item : RANGE_NONE;
}
