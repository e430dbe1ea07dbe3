/* Turns the columns of a CPU's stream into the summary and the body of an event chunk. */
#include "format/write/bins.h"
#include "format/write/column.h"
#include "format/write/stream.h"

static bool take_packer(struct stream_commons *commons, struct packer *packer)
{
    pthread_mutex_lock(&commons->lock);
    bool found = commons->idle_packers.count > 0;
    if (found)
        *packer = commons->idle_packers.items[--commons->idle_packers.count];
    pthread_mutex_unlock(&commons->lock);
    return found || packer_init(packer);
}

static bool return_packer(struct stream_commons *commons, const struct packer *packer)
{
    pthread_mutex_lock(&commons->lock);
    bool ok = VECTOR_PUSH(&commons->idle_packers, *packer);
    pthread_mutex_unlock(&commons->lock);
    return ok;
}

void stream_commons_free(struct stream_commons *commons)
{
    VECTOR_EACH(packer, &commons->idle_packers)
        packer_free(packer);
    VECTOR_FREE(&commons->idle_packers);
    VECTOR_FREE(&commons->probes);
    pthread_mutex_destroy(&commons->lock);
}

/* By probe, with those that have no events last. */
static int compare_groups(const void *first, const void *second)
{
    const struct stream_group *a = *(struct stream_group *const *)first;
    const struct stream_group *b = *(struct stream_group *const *)second;
    return !a->count != !b->count ? COMPARE(!a->count, !b->count) : COMPARE(a->probe, b->probe);
}

static void put_summary(struct capture_stream *stream, size_t group_count)
{
    struct buffer *out = &stream->summary;
    put_varint(out, stream->cpu);
    put_varint(out, stream->first_time);
    put_varint(out, stream->last_time - stream->first_time);
    put_varint(out, group_count);
    for (size_t i = 0; i < group_count; i++) {
        const struct stream_group *group = stream->groups.items[i];
        put_varint(out, group->probe - (i ? stream->groups.items[i - 1]->probe + 1 : 0));
        put_varint(out, group->count);
        stream->weight += group_weight(group->field_count, group->count);
    }
}

/* Narrows numbers to bytes, sixteen at a time, which compilers turn into vector instructions. */
static void narrow(uint8_t *restrict bytes, const uint32_t *restrict words, size_t count)
{
    for (; count >= 16; count -= 16, bytes += 16, words += 16)
        for (size_t i = 0; i < 16; i++)
            bytes[i] = (uint8_t)words[i];
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)words[i];
}

static void put_ranks(struct packer *packer, const struct capture_stream *stream,
                      const uint64_t *ranks)
{
    const uint32_t *order = stream->order.items;
    size_t count = stream->order.count;
    bool fits_bytes = stream->groups.count <= CODING_MAX_BINS;
    void *memory = packer_scratch(packer, count, fits_bytes ? 1 : sizeof(uint64_t));
    if (memory && fits_bytes) {
        narrow(memory, order, count);
        bins_put_symbols(packer, memory, count, ranks, stream->groups.count, NULL);
    } else if (memory) {
        uint64_t *words = memory;
        for (size_t i = 0; i < count; i++)
            words[i] = ranks[order[i]];
        column_put(packer, words, count);
    }
    free(memory);
}

/*
 * Writes which group each event belongs to. `order` still holds the numbers that the groups had
 * before they were sorted.
 */
static void put_order(struct packer *packer, const struct capture_stream *stream,
                      size_t group_count)
{
    if (group_count == 1) {
        column_put_constant(packer, 0);
        return;
    }
    uint64_t *ranks = packer_scratch(packer, stream->groups.count, sizeof *ranks);
    for (size_t i = 0; ranks && i < stream->groups.count; i++)
        ranks[stream->groups.items[i]->number] = i < group_count ? i : 0;
    if (ranks)
        put_ranks(packer, stream, ranks);
    free(ranks);
}

static void put_group(struct packer *packer, struct capture_stream *stream,
                      struct stream_group *group)
{
    const uint8_t *kinds = stream->commons->probes.items[group->probe].kinds;
    if (series_has_zero(&group->threads, group->count))
        stream->breach = "an event has no thread";
    packer->is_in_context = true;
    uint64_t last = series_put(&group->threads, group->count, packer);
    packer->is_in_context = false;
    stream->last_thread = MAX_OF(stream->last_thread, last);
    for (size_t i = 0; i < group->field_count; i++) {
        last = series_put(&group->fields[i], group->count, packer);
        if (kinds[i] == FIELD_STACK)
            stream->last_stack = MAX_OF(stream->last_stack, last);
        else if (kinds[i] != FIELD_INTEGER)
            stream->last_blob = MAX_OF(stream->last_blob, last);
    }
}

static bool encode(struct packer *packer, struct capture_stream *stream)
{
    struct stream_group **groups = stream->groups.items;
    size_t group_count = 0;
    VECTOR_SORT(&stream->groups, compare_groups);
    while (group_count < stream->groups.count && groups[group_count]->count > 0)
        group_count++;
    put_summary(stream, group_count);
    packer->is_in_context = true;
    put_order(packer, stream, group_count);
    for (size_t i = 0; i < group_count; i++)
        column_put_gaps(packer, groups[i]->gaps, groups[i]->count,
                        stream->last_time - stream->first_time);
    for (size_t i = 0; i < group_count; i++)
        put_group(packer, stream, groups[i]);
    packer_finish(packer, &stream->body);
    body_pad(&stream->body, stream->weight);
    return !stream->summary.failed && !stream->body.failed;
}

void capture_stream_seal(struct capture_stream *stream)
{
    if (stream->sealed_count == stream->order.count || stream_has_failed(stream))
        return;
    if (stream->sealed_count > 0) {
        stream->breach = "an event was appended to a sealed stream";
        return;
    }
    struct packer packer;
    stream->sealed_count = stream->order.count;
    if (take_packer(stream->commons, &packer) && encode(&packer, stream) &&
        return_packer(stream->commons, &packer))
        return;
    stream->out_of_memory = true;
    packer_free(&packer);
}
