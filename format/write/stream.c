/*
 * Events go into columns by probe.
 *
 * Time is kept as the gap since the CPU's previous event, in the column of the later event's probe:
 * how long the kernel takes to reach a probe depends mostly on which probe it is.
 */
#include "format/write/stream.h"

enum {
    FIRST_CAPACITY = 16,
    MOST_EVENTS = CAPTURE_ROUND_MAX_WEIGHT / 16,
};

void stream_expect(struct capture_stream *stream, size_t count)
{
    if (count > MOST_EVENTS - stream->order.count)
        stream->breach = "the round's events weigh too much";
    else if (!VECTOR_RESERVE(&stream->order, stream->order.count + count))
        stream->out_of_memory = true;
}

static struct stream_group *add_group(struct capture_stream *stream, uint32_t probe)
{
    while (stream->by_probe.count <= probe)
        if (!VECTOR_PUSH(&stream->by_probe, NULL))
            return NULL;
    uint32_t field_count = stream->commons->probes.items[probe].field_count;
    struct stream_group *group = calloc(1, sizeof *group + field_count * sizeof *group->fields);
    if (!group || !VECTOR_PUSH(&stream->groups, group)) {
        free(group);
        return NULL;
    }
    group->probe = probe;
    group->field_count = field_count;
    group->number = (uint32_t)stream->groups.count - 1;
    return stream->by_probe.items[probe] = group;
}

struct stream_group *stream_admit(struct capture_stream *stream, uint32_t probe, uint64_t time)
{
    if (stream_has_failed(stream))
        return NULL;
    if (stream->order.count == 0)
        stream->first_time = stream->last_time = time;
    if (probe >= stream->commons->probes.count || time < stream->last_time) {
        stream->breach = time < stream->last_time ? "time goes backwards on one CPU"
                                                  : "an event's probe was not added";
        return NULL;
    }
    struct stream_group *group =
        probe < stream->by_probe.count ? stream->by_probe.items[probe] : NULL;
    stream->out_of_memory = !group && !(group = add_group(stream, probe));
    return group;
}

static bool grow(struct stream_group *group, uint32_t wanted)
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

void stream_add_rows(struct capture_stream *stream, struct stream_group *group,
                     const struct stream_rows *rows)
{
    uint32_t count = rows->count;
    if (count == 0 || stream_has_failed(stream))
        return;
    bool ok = count <= group->capacity - group->count || grow(group, group->count + count);
    struct series_extent extent = {group->count, group->capacity};
    ok = ok && series_add_ids(&group->threads, extent, rows->threads, count);
    for (size_t field = 0; ok && field < group->field_count; field++)
        ok = series_add_field(&group->fields[field], extent, rows->values, field, count);
    stream->out_of_memory = !ok;
    if (!ok)
        return;
    memcpy(group->gaps + group->count, rows->gaps, count * sizeof *rows->gaps);
    group->count += count;
}

/* The fast path of appending. If it gives up, the slow path overwrites what it has stored. */
static bool try_add_row(struct stream_group *group, uint64_t gap, uint32_t thread,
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

void capture_stream_append(struct capture_stream *stream, uint32_t probe, uint64_t time,
                           uint32_t thread, const uint64_t *values)
{
    stream_expect(stream, 1);
    struct stream_group *group = stream_admit(stream, probe, time);
    if (!group)
        return;
    uint64_t gap = time - stream->last_time;
    stream->order.items[stream->order.count++] = group->number;
    stream->last_time = time;
    if (!try_add_row(group, gap, thread, values))
        stream_add_rows(stream, group, &(struct stream_rows){1, &values, &gap, &thread});
}

static void empty_group(struct stream_group *group)
{
    series_empty(&group->threads);
    for (uint32_t i = 0; i < group->field_count; i++)
        series_empty(&group->fields[i]);
    group->count = 0;
}

static void free_group(struct stream_group *group)
{
    free(group->gaps);
    series_free(&group->threads);
    for (uint32_t i = 0; i < group->field_count; i++)
        series_free(&group->fields[i]);
    free(group);
}

/*
 * Whether memory is so little used that it should be freed. If it were kept, one busy thread that
 * visits every CPU would leave a whole round's memory on each.
 */
static bool is_roomy(size_t capacity, size_t used)
{
    return used == 0 || capacity > FIRST_CAPACITY + 4 * used;
}

void stream_reset(struct capture_stream *stream)
{
    size_t kept = 0;
    VECTOR_EACH(item, &stream->groups) {
        struct stream_group *group = *item;
        if (is_roomy(group->capacity, group->count)) {
            stream->by_probe.items[group->probe] = NULL;
            free_group(group);
        } else {
            empty_group(group);
            group->number = (uint32_t)kept;
            stream->groups.items[kept++] = group;
        }
    }
    stream->groups.count = kept;
    if (is_roomy(stream->order.capacity, stream->order.count)) {
        VECTOR_FREE(&stream->order);
        buffer_free(&stream->summary);
        buffer_free(&stream->body);
    }
    stream->order.count = stream->sealed_count = stream->summary.size = stream->body.size = 0;
    stream->weight = stream->last_thread = stream->last_blob = stream->last_stack = 0;
}

void stream_free(struct capture_stream *stream)
{
    VECTOR_EACH(group, &stream->groups)
        free_group(*group);
    VECTOR_FREE(&stream->groups);
    VECTOR_FREE(&stream->by_probe);
    VECTOR_FREE(&stream->batches);
    VECTOR_FREE(&stream->order);
    buffer_free(&stream->summary);
    buffer_free(&stream->body);
}
