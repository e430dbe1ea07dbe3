/*
 * perf marks each pass over the CPUs' buffers. Nothing after a mark is older than what came before
 * the previous mark, so only two passes wait in memory.
 */
#include "import/perf/order.h"

enum {
    MOST_WAITING_BYTES = 256 << 20 /* for a file without marks */
};

struct entry {
    uint64_t time;
    uint32_t offset, size;
};

struct queue {
    const struct perf_header *header;
    perf_visitor *visit;
    void *context;
    struct buffer bytes;
    VECTOR(struct entry) entries;
    uint64_t latest, latest_at_mark;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

static bool deliver(struct queue *queue, const struct entry *entry, struct error *error)
{
    struct perf_record record =
        perf_record_of((struct perf_cursor){queue->bytes.data + entry->offset, entry->size, false});
    return queue->visit(queue->context, perf_record_decode(queue->header, &record) ? &record : NULL,
                        error);
}

static bool release(struct queue *queue, uint64_t until, struct error *error)
{
    VECTOR_SORT(&queue->entries, compare_entries);
    struct buffer kept = {0};
    size_t kept_count = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < queue->entries.count; i++) {
        struct entry entry = queue->entries.items[i];
        if (entry.time <= until) {
            ok = deliver(queue, &entry, error);
            continue;
        }
        queue->entries.items[kept_count] = entry;
        queue->entries.items[kept_count++].offset = (uint32_t)kept.size;
        buffer_add(&kept, queue->bytes.data + entry.offset, entry.size);
    }
    buffer_free(&queue->bytes);
    queue->bytes = kept;
    queue->entries.count = kept_count;
    return ok && (!kept.failed || error_no_memory(error));
}

static bool pass_mark(struct queue *queue, struct error *error)
{
    uint64_t until = queue->latest_at_mark;
    queue->latest_at_mark = queue->latest;
    return release(queue, until, error);
}

static bool take(struct queue *queue, struct perf_cursor bytes, struct error *error)
{
    struct perf_record record = perf_record_of(bytes);
    if (record.kind == PERF_ROUND)
        return pass_mark(queue, error);
    if (!perf_record_decode(queue->header, &record))
        return queue->visit(queue->context, NULL, error);
    /* What perf made up from /proc has no time, and describes the start. */
    if (record.time == 0 || record.time == UINT64_MAX) {
        record.time = 0;
        return queue->visit(queue->context, &record, error);
    }
    struct entry entry = {record.time, (uint32_t)queue->bytes.size, (uint32_t)bytes.left};
    buffer_add(&queue->bytes, bytes.at, bytes.left);
    if (queue->bytes.failed || !VECTOR_PUSH(&queue->entries, entry))
        return error_no_memory(error);
    queue->latest = MAX_OF(queue->latest, record.time);
    if (queue->bytes.size < MOST_WAITING_BYTES)
        return true;
    VECTOR_SORT(&queue->entries, compare_entries);
    return release(queue, queue->entries.items[queue->entries.count / 2].time, error);
}

bool perf_each_record(struct perf_input *input, perf_visitor *visit, void *context,
                      struct error *error)
{
    struct queue queue = {.header = &input->header, .visit = visit, .context = context};
    struct perf_cursor bytes;
    bool ok;
    while ((ok = perf_input_next(input, &bytes, error)) && bytes.left > 0)
        if (!(ok = take(&queue, bytes, error)))
            break;
    ok = ok && release(&queue, UINT64_MAX, error);
    buffer_free(&queue.bytes);
    VECTOR_FREE(&queue.entries);
    return ok;
}
