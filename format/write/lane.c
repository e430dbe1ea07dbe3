/*
 * Events go into columns by probe. Most columns never vary within a round, and such a column is
 * only compared with, never stored.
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

static bool resize(uint64_t **values, uint32_t capacity)
{
    uint64_t *moved = realloc(*values, capacity * sizeof *moved);
    *values = moved ? moved : *values;
    return moved != NULL;
}

static bool grow(struct lane_group *group, uint32_t wanted)
{
    uint32_t capacity = MAX_OF(2 * group->capacity, MAX_OF(wanted, (uint32_t)FIRST_CAPACITY));
    bool ok = resize(&group->gaps, capacity) &&
              (!group->threads.values || resize(&group->threads.values, capacity));
    for (uint32_t i = 0; ok && i < group->field_count; i++)
        ok = !group->fields[i].values || resize(&group->fields[i].values, capacity);
    group->capacity = ok ? capacity : group->capacity;
    return ok;
}

/* Where the next values go, now that the column varies. NULL when memory runs out. */
static uint64_t *room_in(struct lane_column *column, const struct lane_group *group)
{
    if (!column->varies) {
        if (!column->values && !resize(&column->values, group->capacity))
            return NULL;
        for (uint32_t i = 0; i < group->count; i++)
            column->values[i] = column->first;
        column->varies = true;
    }
    return column->values + group->count;
}

static bool all_equal(const uint64_t *const *rows, size_t count, size_t field, uint64_t value)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        if (rows[i][field] != value)
            return false;
    return true;
}

static bool add_field(struct lane_group *group, const uint64_t *const *rows, size_t count,
                      size_t field)
{
    struct lane_column *column = &group->fields[field];
    if (group->count == 0)
        column->first = rows[0][field];
    if (!column->varies && all_equal(rows, count, field, column->first))
        return true;
    uint64_t *values = room_in(column, group);
    if (!values)
        return false;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        values[i] = rows[i][field];
    return true;
}

static bool add_threads(struct capture_lane *lane, struct lane_group *group,
                        const uint32_t *threads, size_t count)
{
    struct lane_column *column = &group->threads;
    if (group->count == 0)
        column->first = threads[0];
    if (!column->varies && threads[0] == column->first && threads[0] != 0 &&
        memcmp(threads, threads + 1, (count - 1) * sizeof *threads) == 0)
        return true;
    uint64_t *values = room_in(column, group);
    if (!values)
        return false;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY((values[i] = threads[i]) == 0))
            lane->breach = "an event has no thread";
    return true;
}

void lane_add_rows(struct capture_lane *lane, struct lane_group *group,
                   const struct lane_rows *rows)
{
    uint32_t count = rows->count;
    if (count == 0 || lane_has_failed(lane))
        return;
    bool ok = (count <= group->capacity - group->count || grow(group, group->count + count)) &&
              add_threads(lane, group, rows->threads, count);
    for (size_t field = 0; ok && field < group->field_count; field++)
        ok = add_field(group, rows->values, count, field);
    lane->out_of_memory = !ok;
    if (!ok)
        return;
    memcpy(group->gaps + group->count, rows->gaps, count * sizeof *rows->gaps);
    group->count += count;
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
    lane_add_rows(lane, group, &(struct lane_rows){1, &values, &gap, &thread});
}

/* One that varied is likely to again, and keeps its memory. */
static void empty_column(struct lane_column *column)
{
    if (!column->varies) {
        free(column->values);
        column->values = NULL;
    }
    column->varies = false;
}

static void empty_group(struct lane_group *group)
{
    empty_column(&group->threads);
    for (uint32_t i = 0; i < group->field_count; i++)
        empty_column(&group->fields[i]);
    group->count = 0;
}

static void free_group(struct lane_group *group)
{
    free(group->gaps);
    free(group->threads.values);
    for (uint32_t i = 0; i < group->field_count; i++)
        free(group->fields[i].values);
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
