/*
 * A body's columns are: the order (each event's group), every group's gaps, then every group's
 * threads and fields. Memory for all that is selected is measured first, and carved up as it goes.
 */
#include "format/read/decoder.h"

#include <errno.h>

#include "format/read/unpacker.h"

#define NOT_SELECTED UINT32_MAX

/* One group, while the order is followed. */
struct track {
    uint64_t *next, *end; /* its gaps, which become its times */
    uint32_t *positions;
    uint32_t batch;
};

struct capture_decoder {
    struct unpacker unpacker;
    VECTOR(uint64_t) words;
    VECTOR(uint32_t) places;
    VECTOR(struct capture_batch) batches;
    VECTOR(struct capture_column) columns;
    VECTOR(uint64_t) scratch; /* the order, and the gaps of groups whose times are not wanted */
    VECTOR(struct track) tracks;
};

struct job {
    struct capture_decoder *decoder;
    const struct capture_segment *segment;
    const struct capture_selection *selection;
    bool is_merge;
};

#define CARVE(vector, size) ((vector)->items + ((vector)->count += (size)) - (size))

struct capture_decoder *capture_decoder_open(struct error *error)
{
    struct capture_decoder *decoder = calloc(1, sizeof *decoder);
    if (decoder)
        decoder->unpacker.zstd = ZSTD_createDCtx();
    if (decoder && decoder->unpacker.zstd)
        return decoder;
    free(decoder);
    error_begin_no_memory(error);
    return NULL;
}

static struct capture_need need_of(const struct job *job, const struct capture_group *group)
{
    struct capture_need need = *capture_need_of(job->selection, group->probe);
    if (!need.events)
        return (struct capture_need){0};
    need.time |= job->is_merge;
    need.thread |= job->is_merge;
    return need;
}

static bool make_room(const struct job *job, const struct capture_chunk *chunks, size_t chunk_count)
{
    struct capture_decoder *decoder = job->decoder;
    size_t words = 1, places = 1, batches = 1, columns = 1;
    for (const struct capture_chunk *chunk = chunks; chunk_count-- > 0; chunk++) {
        for (uint32_t i = 0; i < chunk->group_count; i++) {
            const struct capture_group *group = &chunk->groups[i];
            struct capture_need need = need_of(job, group);
            if (!need.events)
                continue;
            size_t width = (size_t)need.time + need.thread;
            for (uint32_t field = 0; field < group->probe->field_count; field++)
                width += capture_needs_field(&need, field);
            words += width * group->count;
            places += need.time ? group->count : 0;
            batches++;
            columns += group->probe->field_count;
        }
    }
    decoder->words.count = decoder->places.count = 0;
    decoder->batches.count = decoder->columns.count = 0;
    return VECTOR_RESERVE(&decoder->words, words) && VECTOR_RESERVE(&decoder->places, places) &&
           VECTOR_RESERVE(&decoder->batches, batches) && VECTOR_RESERVE(&decoder->columns, columns);
}

/* Adds a batch for each selected group. Returns how many events need their times. */
static size_t plan_batches(const struct job *job, const struct capture_chunk *chunk)
{
    struct capture_decoder *decoder = job->decoder;
    size_t timed = 0;
    uint32_t batch_count = 0;
    for (uint32_t i = 0; i < chunk->group_count; i++) {
        const struct capture_group *group = &chunk->groups[i];
        struct capture_need need = need_of(job, group);
        struct track *track = &decoder->tracks.items[i];
        *track = (struct track){.batch = need.events ? batch_count++ : NOT_SELECTED};
        if (need.time) {
            timed += group->count;
            track->next = CARVE(&decoder->words, group->count);
            track->positions = job->is_merge ? NULL : CARVE(&decoder->places, group->count);
        }
        if (need.events)
            *CARVE(&decoder->batches, 1) = (struct capture_batch){
                group->probe, chunk->cpu, group->count, track->next, .positions = track->positions};
    }
    return timed;
}

/* `sequence` is NULL unless this is for the merge. */
static inline bool follow_order(struct track *tracks, const uint64_t *order,
                                const struct capture_chunk *chunk, uint32_t *sequence)
{
    uint64_t time = chunk->first_time, last_time = chunk->last_time;
    for (uint32_t i = 0, count = chunk->event_count, groups = chunk->group_count; i < count; i++) {
        if (UNLIKELY(order[i] >= groups))
            return false;
        struct track *track = &tracks[order[i]];
        uint64_t *slot = track->next++;
        if (UNLIKELY(slot == track->end || *slot > last_time - time))
            return false;
        *slot = time += *slot;
        if (sequence) {
            *sequence = track->batch;
            sequence += track->batch != NOT_SELECTED;
        } else if (track->positions) {
            *track->positions++ = i;
        }
    }
    return time == last_time;
}

static bool decode_times(const struct job *job, const struct capture_chunk *chunk, size_t timed,
                         uint32_t *sequence)
{
    struct capture_decoder *decoder = job->decoder;
    struct unpacker *unpacker = &decoder->unpacker;
    struct bounds bounds;
    if (timed && !VECTOR_RESERVE(&decoder->scratch, 2 * (size_t)chunk->event_count - timed)) {
        unpacker->out_of_memory = true;
        return false;
    }
    decoder->scratch.count = 0;
    uint64_t *order = timed ? CARVE(&decoder->scratch, chunk->event_count) : NULL;
    if (!unpacker_column(unpacker, order, chunk->event_count, &bounds))
        return false;
    for (uint32_t i = 0; i < chunk->group_count; i++) {
        struct track *track = &decoder->tracks.items[i];
        uint32_t count = chunk->groups[i].count;
        if (timed && !track->next)
            track->next = CARVE(&decoder->scratch, count);
        if (timed)
            track->end = track->next + count;
        if (!unpacker_column(unpacker, track->next, count, &bounds))
            return false;
    }
    return !order || follow_order(decoder->tracks.items, order, chunk, sequence);
}

static bool decode_column(const struct job *job, bool is_needed, uint32_t count,
                          struct bounds valid, struct capture_column *column)
{
    struct capture_decoder *decoder = job->decoder;
    if (job->is_merge && unpacker_is_at_constant(&decoder->unpacker))
        count = 1;
    uint64_t *values = is_needed ? CARVE(&decoder->words, count) : NULL;
    struct bounds bounds;
    *column = (struct capture_column){0};
    if (!unpacker_column(&decoder->unpacker, values, count, &bounds))
        return false;
    if (!values)
        return true;
    if (bounds.low < valid.low || bounds.high > valid.high) {
        bounds.low = bounds.high = values[0];
        for (uint32_t i = 1; i < count; i++) {
            bounds.low = MIN_OF(bounds.low, values[i]);
            bounds.high = MAX_OF(bounds.high, values[i]);
        }
    }
    *column = (struct capture_column){values, bounds.low == bounds.high, bounds.low, bounds.high};
    return bounds.low >= valid.low && bounds.high <= valid.high;
}

static struct bounds valid_values(const struct capture_segment *segment,
                                  enum capture_field_kind kind)
{
    if (kind == FIELD_INTEGER)
        return (struct bounds){0, UINT64_MAX};
    return (struct bounds){0,
                           (kind == FIELD_STACK ? segment->stack_count : segment->blob_count) - 1};
}

/* `batch` is NULL for a group that is skipped. */
static bool decode_group(const struct job *job, const struct capture_group *group,
                         struct capture_batch *batch)
{
    struct capture_decoder *decoder = job->decoder;
    const struct capture_probe *probe = group->probe;
    struct capture_need need = need_of(job, group);
    struct capture_column skipped, *fields = NULL;
    if (batch)
        batch->fields = fields = CARVE(&decoder->columns, probe->field_count);
    struct bounds threads = {1, job->segment->thread_count - 1};
    bool ok =
        decode_column(job, need.thread, group->count, threads, batch ? &batch->threads : &skipped);
    for (uint32_t i = 0; ok && i < probe->field_count; i++)
        ok = decode_column(job, capture_needs_field(&need, i), group->count,
                           valid_values(job->segment, probe->fields[i].kind),
                           batch ? &fields[i] : &skipped);
    return ok;
}

static uint64_t size_limit(const struct capture_chunk *chunk)
{
    uint64_t weight = 0;
    for (uint32_t i = 0; i < chunk->group_count; i++)
        weight += group_weight(chunk->groups[i].probe->field_count, chunk->groups[i].count);
    return 2 * weight;
}

static bool decode_chunk(const struct job *job, const struct capture_chunk *chunk,
                         struct decoded_chunk *decoded, struct error *error)
{
    struct capture_decoder *decoder = job->decoder;
    if (!VECTOR_RESERVE(&decoder->tracks, chunk->group_count))
        return error_no_memory(error);
    size_t first = decoder->batches.count, timed = plan_batches(job, chunk);
    struct capture_batch *batches = decoder->batches.items + first;
    size_t left = decoder->batches.count - first;
    uint32_t *sequence = job->is_merge ? CARVE(&decoder->places, timed) : NULL;
    *decoded = (struct decoded_chunk){{batches, left}, sequence, timed};
    if (left == 0)
        return true;

    bool ok =
        unpacker_begin(&decoder->unpacker, chunk->body, chunk->body_size, size_limit(chunk)) &&
        decode_times(job, chunk, timed, sequence);
    for (uint32_t i = 0; ok && left > 0; i++) {
        uint32_t batch = decoder->tracks.items[i].batch;
        ok = decode_group(job, &chunk->groups[i], batch == NOT_SELECTED ? NULL : &batches[batch]);
        left -= batch != NOT_SELECTED;
    }
    if (ok)
        return true;
    if (decoder->unpacker.out_of_memory)
        return error_no_memory(error);
    error_begin(error, 0, "the capture has a malformed event chunk for CPU %u", chunk->cpu);
    error->system_code = EBADMSG;
    return error_hint(error, "dttool repair copies what can be read");
}

bool capture_decode(struct capture_decoder *decoder, const struct capture_round *round,
                    const struct capture_chunk *chunk, const struct capture_selection *selection,
                    struct capture_batches *batches, struct error *error)
{
    const struct job job = {decoder, round->segment, selection, .is_merge = false};
    struct decoded_chunk decoded;
    *batches = (struct capture_batches){0};
    if (!make_room(&job, chunk, 1))
        return error_no_memory(error);
    if (!decode_chunk(&job, chunk, &decoded, error))
        return false;
    *batches = decoded.batches;
    return true;
}

bool decoder_decode_round(struct capture_decoder *decoder, const struct capture_round *round,
                          const struct capture_selection *selection, struct decoded_chunk *decoded,
                          struct error *error)
{
    const struct job job = {decoder, round->segment, selection, .is_merge = true};
    if (!make_room(&job, round->chunks, round->chunk_count))
        return error_no_memory(error);
    for (size_t i = 0; i < round->chunk_count; i++)
        if (!decode_chunk(&job, &round->chunks[i], &decoded[i], error))
            return false;
    return true;
}

void capture_decoder_close(struct capture_decoder *decoder)
{
    if (!decoder)
        return;
    unpacker_free(&decoder->unpacker);
    VECTOR_FREE(&decoder->words);
    VECTOR_FREE(&decoder->places);
    VECTOR_FREE(&decoder->batches);
    VECTOR_FREE(&decoder->columns);
    VECTOR_FREE(&decoder->scratch);
    VECTOR_FREE(&decoder->tracks);
    free(decoder);
}
