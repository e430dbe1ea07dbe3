/* A round is put together in memory and handed to the sink in one piece, or not at all. */
#include "format/writer.h"

#include <errno.h>

#include "base/file.h"
#include "format/write/state.h"

enum {
    SEGMENT_BYTES = 4 << 20,
    SEGMENT_WEIGHT = 10 << 20,
    RESTATING_SHARE = 32, /* a segment grows to this many times what it restates at its start */
    INDEX_LIMIT = 1 << 14,
};

static bool write_to_fd(void *context, const void *bytes, size_t size, struct error *error)
{
    if (!file_write_all(*(int *)context, bytes, size))
        return error_system(error, errno, "cannot write the capture");
    return true;
}

struct capture_sink capture_sink_for_fd(int *fd)
{
    return (struct capture_sink){write_to_fd, fd};
}

static void put_records(struct capture_writer *writer, struct buffer *body,
                        enum block_method method, const struct buffer *records, uint64_t weight)
{
    body->size = 0;
    block_put(body, writer->zstd, method, records, NULL);
    body_pad(body, weight);
}

static bool prepare(struct capture_writer *writer, const struct capture_info *info,
                    struct error *error)
{
    size_t size = MAX_OF(info->cpu_count, 1U) * sizeof *writer->streams;
    writer->zstd = ZSTD_createCCtx();
    writer->streams = aligned_alloc(_Alignof(struct capture_stream), size);
    if (!writer->zstd || !writer->streams)
        return error_no_memory(error);
    writer->stream_count = info->cpu_count;
    for (uint32_t cpu = 0; cpu < info->cpu_count; cpu++)
        writer->streams[cpu] = (struct capture_stream){.commons = &writer->commons, .cpu = cpu};

    uint64_t weight = record_put(&writer->records, RECORD_INFO, info);
    if (weight > RECORDS_MAX_WEIGHT)
        return error_set(error, "the program, types and probe names are too large for a capture");
    put_records(writer, &writer->info_body, BLOCK_ONCE, &writer->records, weight);
    return !writer->info_body.failed || error_no_memory(error);
}

struct capture_writer *capture_writer_open(const struct capture_info *info,
                                           struct capture_sink sink, struct error *error)
{
    if (info->cpu_count > CAPTURE_MAX_CPUS) {
        error_begin(error, 0, "a capture holds at most %d CPUs", CAPTURE_MAX_CPUS);
        return NULL;
    }
    struct capture_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        error_begin_no_memory(error);
        return NULL;
    }
    writer->sink = sink;
    writer->marker = load_u64(info->recording);
    writer->watermark = info->start_time;
    pthread_mutex_init(&writer->definitions.lock, NULL);
    pthread_mutex_init(&writer->commons.lock, NULL);
    if (prepare(writer, info, error))
        return writer;
    capture_writer_close(writer);
    return NULL;
}

void capture_writer_start_at(struct capture_writer *writer, uint64_t time)
{
    writer->watermark = time;
}

bool capture_writer_add_probe(struct capture_writer *writer, const struct capture_probe *probe,
                              struct error *error)
{
    struct probe_records *catalog = &writer->catalog;
    size_t number = writer->commons.probes.count, size = catalog->records.size;
    if (!probe_is_valid(probe))
        return error_set(error, "probe %u has too many fields or arguments, or names a wrong field",
                         probe->id);
    uint8_t *kinds = arena_alloc(&writer->arena, probe->field_count + 1);
    if (!kinds || !VECTOR_RESERVE(&writer->commons.probes, number + 1))
        return error_no_memory(error);
    for (uint32_t i = 0; i < probe->field_count; i++)
        kinds[i] = (uint8_t)probe->fields[i].kind;

    /*
     * The id is stored less the probe's number. Both mostly rise together, so this compresses well.
     */
    struct capture_probe stored = *probe;
    stored.id -= (uint32_t)number;
    uint64_t weight = catalog->weight + record_put(&catalog->records, RECORD_PROBE, &stored);
    if (catalog->records.failed)
        return error_no_memory(error);
    if (number == CAPTURE_MAX_PROBES || weight > RECORDS_MAX_WEIGHT) {
        catalog->records.size = size;
        return error_set(error, "a capture cannot hold more than these %zu probes", number);
    }
    catalog->weight = weight;
    writer->commons.probes.items[writer->commons.probes.count++] =
        (struct probe_shape){probe->field_count, kinds};
    return true;
}

uint64_t capture_writer_segment(const struct capture_writer *writer)
{
    return writer->segment;
}

struct capture_stream *capture_writer_stream(struct capture_writer *writer, uint32_t cpu)
{
    return &writer->streams[cpu];
}

static struct chunk_header next_header(struct capture_writer *writer, enum chunk_kind kind)
{
    return (struct chunk_header){.marker = writer->marker,
                                 .kind = (uint16_t)kind,
                                 .segment = (uint32_t)writer->segment,
                                 .sequence = writer->sequence++};
}

/* Adds a chunk to the output, with the summary that was built in `writer->summary`. */
static void add_chunk(struct capture_writer *writer, enum chunk_kind kind,
                      const struct buffer *body)
{
    chunk_put(&writer->out, next_header(writer, kind), &writer->summary, body);
    writer->summary.size = 0;
}

/* Adds a chunk with the probes that the segment does not have yet. */
static void add_probes(struct capture_writer *writer)
{
    struct probe_records *catalog = &writer->catalog;
    uint32_t count = (uint32_t)writer->commons.probes.count;
    const struct buffer *body = &catalog->whole;
    if (catalog->written_count > 0) {
        struct buffer late = {.data = catalog->records.data + catalog->written_size,
                              .size = catalog->records.size - catalog->written_size};
        put_records(writer, &writer->body, BLOCK_TEXT, &late,
                    catalog->weight - catalog->written_weight);
        body = &writer->body;
    } else if (catalog->whole.size == 0 || catalog->whole_count != count) {
        put_records(writer, &catalog->whole, BLOCK_ONCE, &catalog->records, catalog->weight);
        catalog->whole_count = count;
    }
    put_varint(&writer->summary, catalog->written_count);
    put_varint(&writer->summary, count - catalog->written_count);
    add_chunk(writer, CHUNK_PROBES, body);
    catalog->written_count = count;
    catalog->written_size = catalog->records.size;
    catalog->written_weight = catalog->weight;
}

static void begin_segment(struct capture_writer *writer)
{
    put_varint(&writer->summary, writer->watermark);
    add_chunk(writer, CHUNK_SEGMENT, &writer->info_body);
    writer->catalog.written_count = 0;
    add_probes(writer);
    writer->segment_limit =
        writer->offset + MAX_OF((size_t)SEGMENT_BYTES, RESTATING_SHARE * writer->out.size);
}

/*
 * The index need not list every segment. So a full index is thinned, and if memory runs out the
 * segment is left out.
 */
static void index_segment(struct capture_writer *writer)
{
    if (writer->index.count == INDEX_LIMIT) {
        writer->index.count /= 2;
        for (size_t i = 0; i < writer->index.count; i++)
            writer->index.items[i] = writer->index.items[2 * i];
    }
    (void)VECTOR_PUSH(&writer->index, (struct index_entry){writer->offset, writer->reach});
}

static bool flush(struct capture_writer *writer, bool begins_segment, struct error *error)
{
    if (writer->out.failed)
        return error_no_memory(error);
    if (!writer->sink.write(writer->sink.context, writer->out.data, writer->out.size, error)) {
        writer->health = WRITER_SINK_FAILED;
        return false;
    }
    if (begins_segment)
        index_segment(writer);
    writer->offset += writer->out.size;
    writer->out.size = 0;
    writer->next = next_header(writer, CHUNK_END);
    writer->sequence--;
    return true;
}

static const char *stream_breach(const struct capture_writer *writer,
                                 const struct capture_stream *stream, uint64_t watermark)
{
    const struct definitions *definitions = &writer->definitions;
    if (stream->breach || stream->order.count == 0)
        return stream->breach;
    if (stream->first_time < writer->watermark || stream->last_time > watermark)
        return "an event lies outside its round";
    if (stream->last_thread >= definitions_id_limit(definitions, RECORD_THREAD) ||
        stream->last_blob >= definitions_id_limit(definitions, RECORD_BLOB) ||
        stream->last_stack >= definitions_id_limit(definitions, RECORD_STACK))
        return "an event uses an id that this segment has not defined";
    return NULL;
}

static const char *round_breach(const struct capture_writer *writer, uint64_t watermark)
{
    const struct definitions *definitions = &writer->definitions;
    if (definitions->breach)
        return definitions->breach;
    uint64_t weight = 0;
    for (uint32_t cpu = 0; cpu < writer->stream_count; cpu++) {
        const struct capture_stream *stream = &writer->streams[cpu];
        const char *breach = stream_breach(writer, stream, watermark);
        if (breach)
            return breach;
        weight += stream->weight;
    }
    if (weight > CAPTURE_ROUND_MAX_WEIGHT)
        return "the round's events weigh too much";
    if (definitions->segment_weight > RECORDS_MAX_WEIGHT)
        return "the round's definitions weigh too much";
    return definitions->losses.size > CHUNK_MAX_SUMMARY / 2 ? "it has too many losses" : NULL;
}

static bool seal_round(struct capture_writer *writer, uint64_t watermark, struct error *error)
{
    bool out_of_memory = writer->definitions.out_of_memory;
    for (uint32_t cpu = 0; cpu < writer->stream_count && !out_of_memory; cpu++) {
        struct capture_stream *stream = &writer->streams[cpu];
        capture_stream_seal(stream);
        out_of_memory = stream->out_of_memory;
        /* Probes may fire while the rest are attached, before the recording's nominal start. */
        if (!writer->has_rounds && stream->sealed_count > 0)
            writer->watermark = MIN_OF(writer->watermark, stream->first_time);
    }
    if (out_of_memory)
        return error_no_memory(error);
    const char *breach = round_breach(writer, watermark);
    return !breach || error_set(error, "cannot write a round of the capture: %s", breach);
}

static void add_round_chunk(struct capture_writer *writer, uint64_t watermark, int64_t wall_offset)
{
    struct definitions *definitions = &writer->definitions;
    uint64_t chunk_count = 0, chunk_bytes = 0, weight = definitions->round_weight;
    for (uint32_t cpu = 0; cpu < writer->stream_count; cpu++) {
        const struct capture_stream *stream = &writer->streams[cpu];
        if (stream->order.count > 0) {
            chunk_count++;
            chunk_bytes += CHUNK_HEADER_SIZE + stream->summary.size + stream->body.size;
        }
    }
    put_varint(&writer->summary, writer->watermark);
    put_varint(&writer->summary, watermark - writer->watermark);
    put_varint(&writer->summary, zigzag((uint64_t)wall_offset));
    put_varint(&writer->summary, chunk_count);
    put_varint(&writer->summary, chunk_bytes);
    put_sized(&writer->summary, definitions->losses.data, definitions->losses.size);
    definitions->losses.size = 0;

    writer->records.size = writer->body.size = 0;
    definitions_take_round(definitions, &writer->records);
    if (weight > 0) {
        block_put(&writer->body, writer->zstd, BLOCK_TEXT, &writer->records, &writer->history);
        body_pad(&writer->body, weight);
        history_add(&writer->history, writer->records.data, writer->records.size);
    }
    add_chunk(writer, CHUNK_ROUND, &writer->body);
}

static bool write_round(struct capture_writer *writer, uint64_t watermark, int64_t wall_offset,
                        struct error *error)
{
    if (!seal_round(writer, watermark, error))
        return false;
    watermark = MAX_OF(watermark, writer->watermark);
    bool begins_segment = writer->sequence == 0;
    if (begins_segment)
        begin_segment(writer);
    else if (writer->catalog.written_count < writer->commons.probes.count)
        add_probes(writer);
    add_round_chunk(writer, watermark, wall_offset);
    for (uint32_t cpu = 0; cpu < writer->stream_count; cpu++) {
        struct capture_stream *stream = &writer->streams[cpu];
        if (stream->order.count > 0)
            chunk_put(&writer->out, next_header(writer, CHUNK_EVENTS), &stream->summary,
                      &stream->body);
        stream_reset(stream);
    }
    if (!flush(writer, begins_segment, error))
        return false;
    writer->has_rounds = true;
    writer->watermark = watermark;
    writer->reach = MAX_OF(watermark, writer->definitions.loss_reach);
    return true;
}

bool capture_writer_end_round(struct capture_writer *writer, uint64_t watermark,
                              int64_t wall_offset, struct error *error)
{
    if (writer->health != WRITER_WORKING)
        return error_set(error, "cannot go on with the capture after an earlier failure");
    if (!write_round(writer, watermark, wall_offset, error)) {
        writer->health = MAX_OF(writer->health, WRITER_LOST_ROUND);
        return false;
    }
    if (writer->offset >= writer->segment_limit ||
        writer->definitions.segment_weight >= SEGMENT_WEIGHT)
        capture_writer_end_segment(writer);
    return true;
}

void capture_writer_end_segment(struct capture_writer *writer)
{
    if (writer->sequence == 0)
        return;
    writer->segment++;
    writer->sequence = 0;
    writer->history.size = 0;
    definitions_forget_segment(&writer->definitions);
}

struct capture_ending {
    struct chunk_header header;
    struct buffer summary, body;
};

struct capture_ending *capture_writer_prepare_ending(const struct capture_writer *writer,
                                                     const char *reason, struct error *error)
{
    struct capture_ending *ending = calloc(1, sizeof *ending);
    if (!ending) {
        error_begin_no_memory(error);
        return NULL;
    }
    ending->header = writer->next;
    put_varint(&ending->summary, writer->watermark);
    put_sized(&ending->summary, reason, reason ? strnlen(reason, ERROR_TEXT_SIZE) : 0);
    put_varint(&ending->body, writer->index.count);
    VECTOR_EACH(entry, &writer->index) {
        put_varint(&ending->body, writer->offset - entry->offset);
        put_varint(&ending->body, entry->reach);
    }
    return ending;
}

bool capture_ending_write(struct capture_ending *ending, const void *carried, size_t carried_size,
                          struct capture_sink copy, struct error *error)
{
    struct buffer *summary = &ending->summary, *body = &ending->body, out = {0};
    if (carried_size > 0)
        put_sized(summary, carried, carried_size);
    uint8_t size[4];
    store_u32(size, (uint32_t)(CHUNK_HEADER_SIZE + summary->size + body->size + sizeof size));
    buffer_add(body, size, sizeof size);
    chunk_put(&out, ending->header, summary, body);
    bool ok =
        out.failed ? error_no_memory(error) : copy.write(copy.context, out.data, out.size, error);
    buffer_free(summary);
    buffer_free(body);
    buffer_free(&out);
    free(ending);
    return ok;
}

bool capture_writer_finish_copy(const struct capture_writer *writer, struct capture_sink copy,
                                const char *reason, struct error *error)
{
    struct capture_ending *ending = capture_writer_prepare_ending(writer, reason, error);
    return ending &&
           capture_ending_write(ending, writer->carried.data, writer->carried.size, copy, error);
}

void capture_writer_carry(struct capture_writer *writer, const struct buffer *carried)
{
    writer->carried = *carried;
}

/* A file without rounds still says what was being recorded. */
static bool write_empty_segment(struct capture_writer *writer, struct error *error)
{
    buffer_free(&writer->out);
    buffer_free(&writer->summary);
    writer->sequence = 0;
    begin_segment(writer);
    return flush(writer, true, error);
}

bool capture_writer_finish(struct capture_writer *writer, const char *reason, struct error *error)
{
    if (writer->health == WRITER_SINK_FAILED)
        return error_set(error, "cannot end the capture after a failed write");
    if (writer->offset == 0 && !write_empty_segment(writer, error))
        return false;
    if (!capture_writer_finish_copy(writer, writer->sink, reason, error)) {
        writer->health = WRITER_SINK_FAILED;
        return false;
    }
    capture_writer_end_segment(writer);
    writer->offset = writer->index.count = 0;
    return true;
}

static bool write_to_buffer(void *buffer, const void *bytes, size_t size, struct error *error)
{
    buffer_add(buffer, bytes, size);
    return !((const struct buffer *)buffer)->failed || error_no_memory(error);
}

struct capture_sink capture_sink_for_buffer(struct buffer *buffer)
{
    return (struct capture_sink){write_to_buffer, buffer};
}

void capture_writer_close(struct capture_writer *writer)
{
    if (!writer)
        return;
    for (uint32_t cpu = 0; cpu < writer->stream_count; cpu++)
        stream_free(&writer->streams[cpu]);
    free(writer->streams);
    stream_commons_free(&writer->commons);
    definitions_free(&writer->definitions);
    struct buffer *buffers[] = {
        &writer->info_body, &writer->catalog.records, &writer->catalog.whole, &writer->history,
        &writer->out,       &writer->summary,         &writer->body,          &writer->records};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    VECTOR_FREE(&writer->index);
    arena_free(&writer->arena);
    ZSTD_freeCCtx(writer->zstd);
    free(writer);
}
