/*
 * perf marks each pass over the CPUs' buffers. Nothing after a mark is older than what came before
 * the previous mark, so only two passes wait in memory. The exception is a sample whose user chain
 * was deferred: it waits for that, and all that follows waits with it.
 */
#include "import/perf/order.h"

#include "base/hash.h"
#include "base/map.h"

enum {
    MOST_WAITING_BYTES = 256 << 20 /* for a file without marks */
};

struct entry {
    uint64_t time;
    uint32_t offset, size;
    bool is_chain;
};

struct queue {
    const struct perf_header *header;
    perf_visitor *visit;
    void *context;
    struct buffer bytes;
    VECTOR(struct entry) entries;
    uint64_t latest, latest_at_mark;
    size_t stalled_count; /* the entries that were left when a sample last had to wait */
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

static bool decode(const struct queue *queue, const struct entry *entry, struct perf_record *record)
{
    *record =
        perf_record_of((struct perf_cursor){queue->bytes.data + entry->offset, entry->size, false});
    return perf_record_decode(queue->header, record);
}

static uint64_t chain_key(const struct perf_record *record)
{
    return record->cookie ^ hash_integer(record->tid);
}

/* Maps the key of each deferred chain in the queue to where it lies. False when memory runs out. */
static bool index_chains(const struct queue *queue, struct map *chains)
{
    VECTOR_EACH(entry, &queue->entries) {
        struct perf_record record;
        if (!entry->is_chain || !decode(queue, entry, &record))
            continue;
        struct map_entry *place = map_insert(chains, chain_key(&record));
        if (!place)
            return false;
        place->number = (uint64_t)(record.chain.at - queue->bytes.data) << 32 | record.chain.left;
    }
    return true;
}

/* False if the record is a sample whose deferred chain has not come. */
static bool complete(const struct queue *queue, const struct map *chains,
                     struct perf_record *record)
{
    const struct map_entry *place =
        record->is_deferred ? map_find(chains, chain_key(record)) : NULL;
    record->has_deferred_chain = place != NULL;
    if (place)
        record->deferred_chain = (struct perf_cursor){queue->bytes.data + (place->number >> 32),
                                                      (uint32_t)place->number, false};
    return place || !record->is_deferred;
}

static bool release(struct queue *queue, uint64_t until, bool may_wait, struct error *error)
{
    VECTOR_SORT(&queue->entries, compare_entries);
    struct buffer kept = {0};
    struct map chains = {0};
    size_t kept_count = 0;
    bool is_stalled = false, ok = index_chains(queue, &chains) || error_no_memory(error);
    for (size_t i = 0; ok && i < queue->entries.count; i++) {
        struct entry entry = queue->entries.items[i];
        if (entry.time <= until && !is_stalled) {
            struct perf_record record;
            bool is_whole = decode(queue, &entry, &record);
            is_stalled = is_whole && !complete(queue, &chains, &record) && may_wait;
            if (!is_stalled) {
                ok = queue->visit(queue->context, is_whole ? &record : NULL, error);
                continue;
            }
        }
        queue->entries.items[kept_count] = entry;
        queue->entries.items[kept_count++].offset = (uint32_t)kept.size;
        buffer_add(&kept, queue->bytes.data + entry.offset, entry.size);
    }
    buffer_free(&queue->bytes);
    queue->bytes = kept;
    queue->entries.count = kept_count;
    queue->stalled_count = is_stalled ? kept_count : 0;
    map_free(&chains);
    return ok && (!kept.failed || error_no_memory(error));
}

static bool pass_mark(struct queue *queue, struct error *error)
{
    uint64_t until = queue->latest_at_mark;
    queue->latest_at_mark = queue->latest;
    /* Each release sorts the whole queue, so behind a waiting sample the queue must double first.
     */
    return queue->entries.count < 2 * queue->stalled_count || release(queue, until, true, error);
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
    struct entry entry = {record.time, (uint32_t)queue->bytes.size, (uint32_t)bytes.left,
                          record.kind == PERF_DEFERRED_CHAIN};
    buffer_add(&queue->bytes, bytes.at, bytes.left);
    if (queue->bytes.failed || !VECTOR_PUSH(&queue->entries, entry))
        return error_no_memory(error);
    queue->latest = MAX_OF(queue->latest, record.time);
    if (queue->bytes.size < MOST_WAITING_BYTES)
        return true;
    VECTOR_SORT(&queue->entries, compare_entries);
    return release(queue, queue->entries.items[queue->entries.count / 2].time, false, error);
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
    ok = ok && release(&queue, UINT64_MAX, false, error);
    buffer_free(&queue.bytes);
    VECTOR_FREE(&queue.entries);
    return ok;
}
