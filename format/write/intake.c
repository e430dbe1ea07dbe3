#include "format/intake.h"

#include "format/write/stream.h"

static struct capture_cursor cursor_of(const struct capture_stream *stream)
{
    if (stream_has_failed(stream) || !stream->order.items)
        return (struct capture_cursor){0};
    return (struct capture_cursor){stream->batches.items, stream->batches.count,
                                   stream->order.items + stream->order.count, stream->last_time};
}

static void lay_down(struct capture_stream *stream, struct capture_cursor cursor)
{
    if (!cursor.order)
        return;
    stream->order.count = (size_t)(cursor.order - stream->order.items);
    stream->last_time = cursor.time;
}

struct capture_cursor capture_intake_begin(struct capture_intake *intake,
                                           struct capture_stream *stream, size_t count)
{
    intake->stream = stream;
    intake->batch_count = 0;
    stream_expect(stream, count);
    return cursor_of(stream);
}

static void empty_batch(struct capture_stream *stream, struct capture_intake_batch *batch)
{
    stream_add_rows(stream, batch->group,
                    &(struct stream_rows){batch->count, batch->rows, batch->gaps, batch->threads});
    batch->count = 0;
}

static void take_back_batches(struct capture_intake *intake)
{
    for (size_t i = 0; i < intake->batch_count; i++) {
        empty_batch(intake->stream, &intake->batches[i]);
        intake->stream->batches.items[intake->batches[i].group->probe] = NULL;
    }
    intake->batch_count = 0;
}

static void make_room(struct capture_intake *intake, struct stream_group *group)
{
    struct capture_stream *stream = intake->stream;
    while (stream->batches.count <= group->probe && !stream->out_of_memory)
        stream->out_of_memory = !VECTOR_PUSH(&stream->batches, NULL);
    if (stream->out_of_memory)
        return;
    if (stream->batches.items[group->probe]) {
        empty_batch(stream, stream->batches.items[group->probe]);
        return;
    }
    if (intake->batch_count == CAPTURE_INTAKE_BATCHES)
        take_back_batches(intake);
    struct capture_intake_batch *batch = &intake->batches[intake->batch_count++];
    batch->group = group;
    batch->group_number = group->number;
    batch->count = 0;
    stream->batches.items[group->probe] = batch;
}

struct capture_cursor capture_intake_add(struct capture_intake *intake,
                                         struct capture_cursor cursor, uint32_t probe,
                                         uint64_t time, uint32_t thread, const uint64_t *values)
{
    lay_down(intake->stream, cursor);
    struct stream_group *group = stream_admit(intake->stream, probe, time);
    if (group)
        make_room(intake, group);
    cursor = cursor_of(intake->stream);
    capture_cursor_add(&cursor, probe, time, thread, values);
    return cursor;
}

void capture_intake_end(struct capture_intake *intake, struct capture_cursor cursor)
{
    lay_down(intake->stream, cursor);
    take_back_batches(intake);
}
