/*
 * Appending only copies the event to the end of a log. Sealing sorts the log into columns by probe.
 * Time is kept as the gap since the CPU's previous event, in the column of the later event's probe:
 * how long the kernel takes to reach a probe depends mostly on which probe it is.
 */
#include "format/write/lane.h"

#include "format/write/column.h"

enum {
    EVENT_WORDS = 2, /* before the values */
    SMALL_LOG = 512,
};

struct group {
    uint32_t probe, count, field_count;
    uint64_t *columns; /* `count` gaps, then as many threads, then each field */
    uint64_t *next;    /* in the first column */
};

struct workbench {
    struct workbench *next;
    struct packer packer;
    VECTOR(uint32_t) by_probe; /* a count of events, then a group's number; 0 between chunks */
    VECTOR(struct group) groups;
    VECTOR(uint64_t) columns; /* the order, then every group's */
    size_t event_count;
};

void capture_lane_append(struct capture_lane *lane, uint32_t probe, uint64_t time, uint32_t thread,
                         const uint64_t *values)
{
    if (UNLIKELY(probe >= lane->commons->probes.count)) {
        lane->breach = "an event names a probe that was not added";
        return;
    }
    size_t field_count = lane->commons->probes.items[probe].field_count;
    size_t end = lane->log.count + EVENT_WORDS + field_count;
    if (UNLIKELY(!VECTOR_RESERVE(&lane->log, end))) {
        lane->out_of_memory = true;
        return;
    }
    uint64_t *words = lane->log.items + lane->log.count;
    lane->log.count = end;
    words[0] = time;
    words[1] = (uint64_t)probe << 32 | thread;
    for (size_t i = 0; i < field_count; i++)
        words[EVENT_WORDS + i] = values[i];
}

static void free_workbench(struct workbench *bench)
{
    packer_free(&bench->packer);
    VECTOR_FREE(&bench->by_probe);
    VECTOR_FREE(&bench->groups);
    VECTOR_FREE(&bench->columns);
    free(bench);
}

static struct workbench *take_workbench(struct lane_commons *commons)
{
    pthread_mutex_lock(&commons->lock);
    struct workbench *bench = commons->idle_workbenches;
    if (bench)
        commons->idle_workbenches = bench->next;
    pthread_mutex_unlock(&commons->lock);
    if (bench)
        return bench;
    bench = calloc(1, sizeof *bench);
    if (bench && !packer_init(&bench->packer)) {
        free_workbench(bench);
        return NULL;
    }
    return bench;
}

static void return_workbench(struct lane_commons *commons, struct workbench *bench)
{
    pthread_mutex_lock(&commons->lock);
    bench->next = commons->idle_workbenches;
    commons->idle_workbenches = bench;
    pthread_mutex_unlock(&commons->lock);
}

static int compare_groups(const void *a, const void *b)
{
    return COMPARE(((const struct group *)a)->probe, ((const struct group *)b)->probe);
}

static bool find_groups(struct workbench *bench, const struct capture_lane *lane)
{
    const struct probe_shape *shapes = lane->commons->probes.items;
    while (bench->by_probe.count < lane->commons->probes.count)
        if (!VECTOR_PUSH(&bench->by_probe, 0))
            return false;
    uint32_t *counts = bench->by_probe.items;
    bench->groups.count = 0;
    const uint64_t *end = lane->log.items + lane->log.count;
    for (const uint64_t *words = lane->log.items; words < end;) {
        uint32_t probe = (uint32_t)(words[1] >> 32), field_count = shapes[probe].field_count;
        if (UNLIKELY(counts[probe]++ == 0) &&
            !VECTOR_PUSH(&bench->groups,
                         (struct group){.probe = probe, .field_count = field_count}))
            return false;
        words += EVENT_WORDS + field_count;
    }
    VECTOR_SORT(&bench->groups, compare_groups);
    return true;
}

static bool place_columns(struct workbench *bench, const struct capture_lane *lane)
{
    bench->event_count = 0;
    VECTOR_EACH(group, &bench->groups) {
        group->count = bench->by_probe.items[group->probe];
        bench->by_probe.items[group->probe] = (uint32_t)(group - bench->groups.items);
        bench->event_count += group->count;
    }
    if (!VECTOR_RESERVE(&bench->columns, bench->event_count + lane->log.count))
        return false;
    uint64_t *at = bench->columns.items + bench->event_count;
    VECTOR_EACH(group, &bench->groups) {
        group->columns = group->next = at;
        at += (size_t)group->count * (EVENT_WORDS + group->field_count);
    }
    return true;
}

static void fill_columns(struct workbench *bench, struct capture_lane *lane)
{
    const uint64_t *words = lane->log.items;
    const uint32_t *numbers = bench->by_probe.items;
    struct group *groups = bench->groups.items;
    uint64_t *order = bench->columns.items, time = words[0];
    bool backwards = false;
    for (size_t event = 0, count = bench->event_count; event < count; event++) {
        uint32_t number = numbers[words[1] >> 32];
        size_t stride = groups[number].count, width = EVENT_WORDS + groups[number].field_count;
        uint64_t *at = groups[number].next++;
        order[event] = number;
        backwards |= words[0] < time;
        at[0] = words[0] - time;
        time = words[0];
        at[stride] = (uint32_t)words[1];
        for (size_t i = EVENT_WORDS; i < width; i++)
            at[i * stride] = words[i];
        words += width;
    }
    lane->first_time = lane->log.items[0];
    lane->last_time = time;
    if (backwards)
        lane->breach = "time goes backwards on one CPU";
}

static void put_threads(struct packer *packer, struct capture_lane *lane, const struct group *group)
{
    uint64_t *threads = group->columns + group->count;
    bool any_zero = false;
    for (size_t i = 0; i < group->count; i++)
        any_zero |= threads[i] == 0;
    uint64_t last = column_put(packer, threads, group->count);
    lane->last_thread = any_zero ? UINT64_MAX : MAX_OF(lane->last_thread, last);
}

static void put_fields(struct packer *packer, struct capture_lane *lane, const struct group *group)
{
    const uint8_t *kinds = lane->commons->probes.items[group->probe].kinds;
    for (size_t i = 0; i < group->field_count; i++) {
        uint64_t *values = group->columns + (EVENT_WORDS + i) * group->count;
        uint64_t last = column_put(packer, values, group->count);
        if (kinds[i] == FIELD_STACK)
            lane->last_stack = MAX_OF(lane->last_stack, last);
        else if (kinds[i] != FIELD_INTEGER)
            lane->last_blob = MAX_OF(lane->last_blob, last);
    }
}

static void put_summary(const struct workbench *bench, struct capture_lane *lane)
{
    struct buffer *out = &lane->summary;
    put_varint(out, lane->cpu);
    put_varint(out, lane->first_time);
    put_varint(out, lane->last_time - lane->first_time);
    put_varint(out, bench->groups.count);
    uint32_t next_probe = 0;
    lane->weight = 0;
    VECTOR_EACH(group, &bench->groups) {
        put_varint(out, group->probe - next_probe);
        put_varint(out, group->count);
        next_probe = group->probe + 1;
        lane->weight += group_weight(group->field_count, group->count);
    }
}

static bool encode(struct workbench *bench, struct capture_lane *lane)
{
    if (!find_groups(bench, lane) || !place_columns(bench, lane))
        return false;
    fill_columns(bench, lane);
    lane->summary.size = lane->body.size = 0;
    put_summary(bench, lane);

    struct packer *packer = &bench->packer;
    column_put(packer, bench->columns.items, bench->event_count);
    VECTOR_EACH(group, &bench->groups)
        column_put_gaps(packer, group->columns, group->count);
    VECTOR_EACH(group, &bench->groups) {
        put_threads(packer, lane, group);
        put_fields(packer, lane, group);
        bench->by_probe.items[group->probe] = 0;
    }
    packer_finish(packer, &lane->body);
    body_pad(&lane->body, lane->weight);
    return !lane->summary.failed && !lane->body.failed;
}

void capture_lane_seal(struct capture_lane *lane)
{
    if (lane->sealed_count == lane->log.count || lane->out_of_memory)
        return;
    if (lane->log.count * sizeof(uint64_t) > CAPTURE_ROUND_MAX_WEIGHT) {
        lane->breach = "the round's events weigh too much";
        return;
    }
    struct workbench *bench = take_workbench(lane->commons);
    if (bench && encode(bench, lane)) {
        lane->sealed_count = lane->log.count;
        return_workbench(lane->commons, bench);
        return;
    }
    lane->out_of_memory = true;
    if (bench)
        free_workbench(bench);
}

void lane_reset(struct capture_lane *lane)
{
    /* Otherwise a busy thread that visits every CPU would leave a round's memory on each. */
    if (lane->log.capacity > SMALL_LOG + 4 * lane->log.count)
        lane_free(lane);
    lane->log.count = lane->sealed_count = 0;
    lane->last_thread = lane->last_blob = lane->last_stack = 0;
}

void lane_free(struct capture_lane *lane)
{
    VECTOR_FREE(&lane->log);
    buffer_free(&lane->summary);
    buffer_free(&lane->body);
}

void lane_commons_free(struct lane_commons *commons)
{
    while (commons->idle_workbenches)
        free_workbench(take_workbench(commons));
    VECTOR_FREE(&commons->probes);
    pthread_mutex_destroy(&commons->lock);
}
