/*
 * Events go into columns by probe, a batch at a time: first each is chained to its group, then each
 * column is filled by a loop of its own, in which no branch depends on the probe. Most columns
 * never vary within a round, and such a column is only compared with, never stored.
 *
 * Time is kept as the gap since the CPU's previous event, in the column of the later event's probe:
 * how long the kernel takes to reach a probe depends mostly on which probe it is.
 */
#include "format/write/lane.h"

enum {
    MOST_EVENTS = CAPTURE_ROUND_MAX_WEIGHT / 16,
    MOST_HELD = 256,
};

_Static_assert(sizeof(struct lane_piece) + CAPTURE_BATCH * sizeof(uint64_t) <= STOCK_MOST_AT_ONCE,
               "a batch's piece must fit in a slice");

struct batch {
    const struct capture_entry *entries;
    size_t count, group_count;
    struct lane_group *groups[CAPTURE_BATCH];
    uint16_t earlier[CAPTURE_BATCH]; /* for each entry, the one before it in its group */

    /* Of the group in hand. */
    const uint64_t *rows[CAPTURE_BATCH];
    uint64_t threads[CAPTURE_BATCH];
};

static void *take_memory(struct capture_lane *lane, size_t size)
{
    void *memory = stock_take(&lane->commons->stock, &lane->slice, size);
    lane->out_of_memory |= !memory;
    return memory;
}

static bool is_known(struct capture_lane *lane, uint32_t probe)
{
    if (probe >= lane->commons->probes.count)
        lane->breach = "an event's probe was not added";
    return probe < lane->commons->probes.count;
}

static struct lane_group *add_group(struct capture_lane *lane, const struct capture_entry *entry)
{
    if (!is_known(lane, entry->probe))
        return NULL;
    uint32_t field_count = lane->commons->probes.items[entry->probe].field_count;
    struct lane_group *group =
        take_memory(lane, sizeof *group + field_count * sizeof *group->fields);
    if (!group)
        return NULL;
    *group = (struct lane_group){entry->probe, field_count, (uint32_t)lane->groups.count,
                                 .threads.first = entry->thread};
    for (uint32_t i = 0; i < field_count; i++)
        group->fields[i] = (struct lane_column){.first = entry->values[i]};
    while (lane->by_probe.count <= entry->probe && !lane->out_of_memory)
        lane->out_of_memory = !VECTOR_PUSH(&lane->by_probe, NULL);
    if (lane->out_of_memory || !VECTOR_PUSH(&lane->groups, group)) {
        lane->out_of_memory = true;
        return NULL;
    }
    return lane->by_probe.items[entry->probe] = group;
}

static bool chain(struct capture_lane *lane, struct batch *batch)
{
    const struct capture_entry *entries = batch->entries;
    struct lane_group *const *by_probe = lane->by_probe.items;
    size_t probe_limit = lane->by_probe.count, count = batch->count, group_count = 0;
    uint8_t *order = lane->order.items + lane->order.count;
    uint64_t time = lane->last_time;
    for (size_t i = 0; i < count; i++) {
        const struct capture_entry *entry = &entries[i];
        struct lane_group *group = entry->probe < probe_limit ? by_probe[entry->probe] : NULL;
        if (UNLIKELY(!group)) {
            if (!(group = add_group(lane, entry)))
                return false;
            by_probe = lane->by_probe.items;
            probe_limit = lane->by_probe.count;
        }
        if (UNLIKELY(entry->time < time || entry->thread == 0))
            lane->breach =
                entry->thread ? "time goes backwards on one CPU" : "an event has no thread";
        time = entry->time;
        if (UNLIKELY(group->arriving++ == 0))
            batch->groups[group_count++] = group;
        batch->earlier[i] = (uint16_t)group->last_arrival;
        group->last_arrival = (uint32_t)i;
        order[i] = (uint8_t)group->number;
    }
    batch->group_count = group_count;
    return true;
}

static bool widen_order(struct capture_lane *lane, const struct batch *batch)
{
    size_t before = lane->order.count;
    if (!VECTOR_RESERVE(&lane->wide_order, before + batch->count))
        return false;
    for (size_t i = lane->wide_order.count; i < before; i++)
        lane->wide_order.items[i] = lane->order.items[i];
    for (size_t i = 0; i < batch->count; i++)
        lane->wide_order.items[before + i] = lane->by_probe.items[batch->entries[i].probe]->number;
    lane->wide_order.count = before + batch->count;
    return true;
}

/* Room for the column's next values, or NULL. */
static uint64_t *extend(struct capture_lane *lane, struct lane_column *column, size_t count)
{
    struct lane_piece *piece = take_memory(lane, sizeof *piece + count * sizeof *piece->values);
    if (!piece)
        return NULL;
    *piece = (struct lane_piece){column->last, count};
    column->last = piece;
    return piece->values;
}

static bool all_equal(const uint64_t *const *rows, size_t count, size_t field, uint64_t value)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        if ((rows[i][field] ^ value) | (rows[i + 1][field] ^ value) | (rows[i + 2][field] ^ value) |
            (rows[i + 3][field] ^ value))
            return false;
    while (i < count && rows[i][field] == value)
        i++;
    return i == count;
}

static void add_field(struct capture_lane *lane, struct lane_column *column,
                      const uint64_t *const *rows, size_t count, size_t field)
{
    if (!column->last && all_equal(rows, count, field, column->first))
        return;
    uint64_t *values = extend(lane, column, count);
    if (!values)
        return;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        values[i] = rows[i][field];
}

static void add_arrivals(struct capture_lane *lane, struct batch *batch, struct lane_group *group)
{
    size_t count = group->arriving;
    uint64_t *gaps = extend(lane, &group->gaps, count), *threads;
    if (!gaps)
        return;
    const struct capture_entry *entries = batch->entries;
    uint64_t first_thread = group->threads.first, other_threads = 0;
    for (size_t i = count, at = group->last_arrival; i-- > 0; at = batch->earlier[at]) {
        const struct capture_entry *entry = &entries[at];
        gaps[i] = entry->time - (LIKELY(at > 0) ? entry[-1].time : lane->last_time);
        batch->rows[i] = entry->values;
        batch->threads[i] = entry->thread;
        other_threads |= entry->thread ^ first_thread;
    }
    if ((other_threads || group->threads.last) && (threads = extend(lane, &group->threads, count)))
        memcpy(threads, batch->threads, count * sizeof *threads);
    for (size_t field = 0; field < group->field_count; field++)
        add_field(lane, &group->fields[field], batch->rows, count, field);
    group->count += group->arriving;
    group->arriving = 0;
}

static void add_batch(struct capture_lane *lane, const struct capture_entry *entries, size_t count)
{
    if (lane->order.count + count > MOST_EVENTS)
        lane->breach = "the round's events weigh too much";
    lane->out_of_memory |=
        !lane->breach && !VECTOR_RESERVE(&lane->order, lane->order.count + count);
    if (lane->breach || lane->out_of_memory || count == 0)
        return;
    if (lane->order.count == 0)
        lane->first_time = lane->last_time = entries[0].time;
    struct batch batch;
    batch.entries = entries;
    batch.count = count;
    if (!chain(lane, &batch))
        return;
    lane->out_of_memory |= lane->groups.count > CODING_MAX_BINS && !widen_order(lane, &batch);
    for (size_t i = 0; i < batch.group_count; i++)
        add_arrivals(lane, &batch, batch.groups[i]);
    lane->order.count += count;
    lane->last_time = entries[count - 1].time;
}

void lane_settle(struct capture_lane *lane)
{
    const uint64_t *values = lane->held_values.items;
    VECTOR_EACH(entry, &lane->held) {
        entry->values = values;
        values += lane->commons->probes.items[entry->probe].field_count;
    }
    add_batch(lane, lane->held.items, lane->held.count);
    lane->held.count = lane->held_values.count = 0;
}

void capture_lane_append_batch(struct capture_lane *lane, const struct capture_entry *entries,
                               size_t count)
{
    lane_settle(lane);
    add_batch(lane, entries, count);
}

void capture_lane_append(struct capture_lane *lane, uint32_t probe, uint64_t time, uint32_t thread,
                         const uint64_t *values)
{
    if (!is_known(lane, probe))
        return;
    uint32_t field_count = lane->commons->probes.items[probe].field_count;
    if (!VECTOR_RESERVE(&lane->held_values, lane->held_values.count + field_count + 1) ||
        !VECTOR_PUSH(&lane->held, (struct capture_entry){time, NULL, probe, thread})) {
        lane->out_of_memory = true;
        return;
    }
    for (uint32_t i = 0; i < field_count; i++)
        lane->held_values.items[lane->held_values.count++] = values[i];
    if (lane->held.count == MOST_HELD)
        lane_settle(lane);
}

static void free_round(struct capture_lane *lane)
{
    VECTOR_FREE(&lane->order);
    VECTOR_FREE(&lane->held);
    VECTOR_FREE(&lane->held_values);
    buffer_free(&lane->summary);
    buffer_free(&lane->body);
}

void lane_reset(struct capture_lane *lane)
{
    VECTOR_EACH(group, &lane->groups)
        lane->by_probe.items[(*group)->probe] = NULL;
    /* Else a busy thread that visits every CPU would leave a round's memory on each. */
    if (lane->order.capacity > 8 * lane->order.count)
        free_round(lane);
    VECTOR_FREE(&lane->wide_order);
    lane->slice = (struct slice){0};
    lane->groups.count = lane->order.count = 0;
    lane->sealed_count = lane->summary.size = lane->body.size = 0;
    lane->weight = lane->last_thread = lane->last_blob = lane->last_stack = 0;
}

void lane_free(struct capture_lane *lane)
{
    free_round(lane);
    VECTOR_FREE(&lane->wide_order);
    VECTOR_FREE(&lane->groups);
    VECTOR_FREE(&lane->by_probe);
}
