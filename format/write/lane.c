/*
 * Events go into columns by probe.
 *
 * Time is kept as the gap since the CPU's previous event, in the column of the later event's probe:
 * how long the kernel takes to reach a probe depends mostly on which probe it is.
 */
#include "format/write/lane.h"

enum {
    FIRST_CAPACITY = 16,
    MOST_EVENTS = CAPTURE_ROUND_MAX_WEIGHT / 16,
};

void lane_expect(struct capture_lane *lane, size_t count)
{
    if (count > MOST_EVENTS - lane->order.count)
        lane->breach = "the round's events weigh too much";
    else if (!VECTOR_RESERVE(&lane->order, lane->order.count + count))
        lane->out_of_memory = true;
}

static struct lane_group *add_group(struct capture_lane *lane, uint32_t probe)
{
    while (lane->by_probe.count <= probe)
        if (!VECTOR_PUSH(&lane->by_probe, NULL))
            return NULL;
    uint32_t field_count = lane->commons->probes.items[probe].field_count;
    struct lane_group *group = calloc(1, sizeof *group + field_count * sizeof *group->fields);
    if (!group || !VECTOR_PUSH(&lane->groups, group)) {
        free(group);
        return NULL;
    }
    group->probe = probe;
    group->field_count = field_count;
    group->number = (uint32_t)lane->groups.count - 1;
    return lane->by_probe.items[probe] = group;
}

struct lane_group *lane_admit(struct capture_lane *lane, uint32_t probe, uint64_t time)
{
    if (lane_has_failed(lane))
        return NULL;
    if (lane->order.count == 0)
        lane->first_time = lane->last_time = time;
    if (probe >= lane->commons->probes.count || time < lane->last_time) {
        lane->breach = time < lane->last_time ? "time goes backwards on one CPU"
                                              : "an event's probe was not added";
        return NULL;
    }
    struct lane_group *group = probe < lane->by_probe.count ? lane->by_probe.items[probe] : NULL;
    lane->out_of_memory = !group && !(group = add_group(lane, probe));
    return group;
}

static bool grow(struct lane_group *group, uint32_t wanted)
{
    uint32_t capacity = MAX_OF(2 * group->capacity, MAX_OF(wanted, (uint32_t)FIRST_CAPACITY));
    uint64_t *gaps = realloc(group->gaps, capacity * sizeof *gaps);
    group->gaps = gaps ? gaps : group->gaps;
    bool ok = gaps && series_grow(&group->threads, capacity);
    for (uint32_t i = 0; ok && i < group->field_count; i++)
        ok = series_grow(&group->fields[i], capacity);
    group->capacity = ok ? capacity : group->capacity;
    return ok;
}

void lane_add_rows(struct capture_lane *lane, struct lane_group *group,
                   const struct lane_rows *rows)
{
    uint32_t count = rows->count;
    if (count == 0 || lane_has_failed(lane))
        return;
    bool ok = count <= group->capacity - group->count || grow(group, group->count + count);
    struct series_extent extent = {group->count, group->capacity};
    ok = ok && series_add_ids(&group->threads, extent, rows->threads, count);
    for (size_t field = 0; ok && field < group->field_count; field++)
        ok = series_add_field(&group->fields[field], extent, rows->values, field, count);
    lane->out_of_memory = !ok;
    if (!ok)
        return;
    memcpy(group->gaps + group->count, rows->gaps, count * sizeof *rows->gaps);
    group->count += count;
}

/* What it stores before it gives up is overwritten by the slow way. */
static bool try_add_row(struct lane_group *group, uint64_t gap, uint32_t thread,
                        const uint64_t *values)
{
    uint32_t count = group->count;
    if (count == group->capacity || !series_try_add(&group->threads, count, thread))
        return false;
    for (uint32_t i = 0; i < group->field_count; i++)
        if (!series_try_add(&group->fields[i], count, values[i]))
            return false;
    group->gaps[group->count++] = gap;
    return true;
}

void capture_lane_append(struct capture_lane *lane, uint32_t probe, uint64_t time, uint32_t thread,
                         const uint64_t *values)
{
    lane_expect(lane, 1);
    struct lane_group *group = lane_admit(lane, probe, time);
    if (!group)
        return;
    uint64_t gap = time - lane->last_time;
    lane->order.items[lane->order.count++] = group->number;
    lane->last_time = time;
    if (!try_add_row(group, gap, thread, values))
        lane_add_rows(lane, group, &(struct lane_rows){1, &values, &gap, &thread});
}

static void empty_group(struct lane_group *group)
{
    series_empty(&group->threads);
    for (uint32_t i = 0; i < group->field_count; i++)
        series_empty(&group->fields[i]);
    group->count = 0;
}

static void free_group(struct lane_group *group)
{
    free(group->gaps);
    series_free(&group->threads);
    for (uint32_t i = 0; i < group->field_count; i++)
        series_free(&group->fields[i]);
    free(group);
}

/* Else a busy thread that visits every CPU would leave a round's memory on each. */
static bool is_roomy(size_t capacity, size_t used)
{
    return used == 0 || capacity > FIRST_CAPACITY + 4 * used;
}

void lane_reset(struct capture_lane *lane)
{
    size_t kept = 0;
    VECTOR_EACH(item, &lane->groups) {
        struct lane_group *group = *item;
        if (is_roomy(group->capacity, group->count)) {
            lane->by_probe.items[group->probe] = NULL;
            free_group(group);
        } else {
            empty_group(group);
            group->number = (uint32_t)kept;
            lane->groups.items[kept++] = group;
        }
    }
    lane->groups.count = kept;
    if (is_roomy(lane->order.capacity, lane->order.count)) {
        VECTOR_FREE(&lane->order);
        buffer_free(&lane->summary);
        buffer_free(&lane->body);
    }
    lane->order.count = lane->sealed_count = lane->summary.size = lane->body.size = 0;
    lane->weight = lane->last_thread = lane->last_blob = lane->last_stack = 0;
}

void lane_free(struct capture_lane *lane)
{
    VECTOR_EACH(group, &lane->groups)
        free_group(*group);
    VECTOR_FREE(&lane->groups);
    VECTOR_FREE(&lane->by_probe);
    VECTOR_FREE(&lane->trays);
    VECTOR_FREE(&lane->order);
    buffer_free(&lane->summary);
    buffer_free(&lane->body);
}
