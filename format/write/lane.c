/*
 * Events go straight into columns by probe. Most columns never vary within a round, and such a
 * column is only compared with, never stored: moving memory is the main cost of recording.
 *
 * Time is kept as the gap since the CPU's previous event, in the column of the later event's probe:
 * how long the kernel takes to reach a probe depends mostly on which probe it is.
 */
#include "format/write/lane.h"

enum {
    FIRST_CAPACITY = 16,
    MOST_EVENTS = CAPTURE_ROUND_MAX_WEIGHT / 16,
};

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

static bool resize(uint64_t **values, uint32_t capacity)
{
    uint64_t *moved = realloc(*values, capacity * sizeof *moved);
    *values = moved ? moved : *values;
    return moved != NULL;
}

static bool grow(struct lane_group *group)
{
    uint32_t capacity = MAX_OF(2 * group->capacity, (uint32_t)FIRST_CAPACITY);
    bool ok = resize(&group->gaps, capacity) &&
              (!group->threads.values || resize(&group->threads.values, capacity));
    for (uint32_t i = 0; ok && i < group->field_count; i++)
        ok = !group->fields[i].values || resize(&group->fields[i].values, capacity);
    group->capacity = ok ? capacity : group->capacity;
    return ok;
}

/* For a group's first event in the round, and when its columns are full. NULL on failure. */
static struct lane_group *prepare(struct capture_lane *lane, uint32_t probe, uint64_t time,
                                  uint32_t thread, const uint64_t *values)
{
    if (probe >= lane->commons->probes.count || lane->order.count >= MOST_EVENTS) {
        lane->breach = lane->order.count >= MOST_EVENTS ? "the round's events weigh too much"
                                                        : "an event's probe was not added";
        return NULL;
    }
    struct lane_group *group = probe < lane->by_probe.count ? lane->by_probe.items[probe] : NULL;
    if (lane->out_of_memory || !(group || (group = add_group(lane, probe))) ||
        (group->count == group->capacity && !grow(group)) ||
        !VECTOR_RESERVE(&lane->order, lane->order.count + 1)) {
        lane->out_of_memory = true;
        return NULL;
    }
    if (lane->order.count == 0)
        lane->first_time = lane->last_time = time;
    if (group->count == 0) {
        group->threads.first = thread;
        for (uint32_t i = 0; i < group->field_count; i++)
            group->fields[i].first = values[i];
    }
    return group;
}

static void begin_to_vary(struct capture_lane *lane, const struct lane_group *group,
                          struct lane_column *column, uint64_t value)
{
    if (lane->out_of_memory || !resize(&column->values, group->capacity)) {
        lane->out_of_memory = true;
        return;
    }
    for (uint32_t i = 0; i < group->count; i++)
        column->values[i] = column->first;
    column->values[group->count] = value;
}

static inline void store(struct capture_lane *lane, const struct lane_group *group,
                         struct lane_column *column, uint64_t value)
{
    if (column->values)
        column->values[group->count] = value;
    else if (UNLIKELY(value != column->first))
        begin_to_vary(lane, group, column, value);
}

void capture_lane_append(struct capture_lane *lane, uint32_t probe, uint64_t time, uint32_t thread,
                         const uint64_t *values)
{
    struct lane_group *group = probe < lane->by_probe.count ? lane->by_probe.items[probe] : NULL;
    if (UNLIKELY(!group || group->count == 0 || group->count == group->capacity ||
                 lane->order.count == lane->order.capacity) &&
        !(group = prepare(lane, probe, time, thread, values)))
        return;
    if (UNLIKELY(time < lane->last_time || thread == 0))
        lane->breach = thread ? "time goes backwards on one CPU" : "an event has no thread";
    lane->order.items[lane->order.count++] = group->number;
    group->gaps[group->count] = time - lane->last_time;
    lane->last_time = time;
    store(lane, group, &group->threads, thread);
    for (uint32_t i = 0; i < group->field_count; i++)
        store(lane, group, &group->fields[i], values[i]);
    group->count++;
}

static void empty_column(struct lane_column *column)
{
    free(column->values);
    column->values = NULL;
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
    empty_group(group);
    free(group->gaps);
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
    VECTOR_FREE(&lane->order);
    buffer_free(&lane->summary);
    buffer_free(&lane->body);
}
