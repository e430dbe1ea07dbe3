#include "format/write/state.h"

enum {
    BLOBS_AT_ONCE = 64
};

size_t definitions_id_limit(const struct definitions *definitions, enum record_kind kind)
{
    return record_schemas[kind].first_id + definitions->known[kind].entries.count;
}

static void add_weight(struct definitions *definitions, uint64_t weight)
{
    definitions->round_weight += weight;
    definitions->segment_weight += weight;
}

static uint32_t define_locked(struct definitions *definitions, enum record_kind kind,
                              const void *item)
{
    if (definitions->out_of_memory)
        return 0;
    if (!definition_is_valid(kind, item, definitions_id_limit(definitions, RECORD_FILE),
                             definitions_id_limit(definitions, RECORD_FUNCTION))) {
        definitions->breach = "a definition names a file that this segment has not defined";
        return 0;
    }
    struct buffer *record = &definitions->scratch, *unwritten = &definitions->unwritten[kind];
    record->size = 0;
    uint64_t weight = record_put(record, kind, item);
    struct interner *known = &definitions->known[kind];
    size_t count = known->entries.count;
    uint32_t number =
        record->failed ? INTERNER_NONE : interner_add(known, record->data, record->size);
    if (number == count) {
        buffer_add(unwritten, record->data, record->size);
        add_weight(definitions, weight);
    }
    definitions->out_of_memory = number == INTERNER_NONE || unwritten->failed;
    return definitions->out_of_memory ? 0 : record_schemas[kind].first_id + number;
}

static uint32_t define(struct capture_writer *writer, enum record_kind kind, const void *item)
{
    pthread_mutex_lock(&writer->definitions.lock);
    uint32_t id = define_locked(&writer->definitions, kind, item);
    pthread_mutex_unlock(&writer->definitions.lock);
    return id;
}

uint32_t capture_define_thread(struct capture_writer *writer, const struct capture_thread *thread)
{
    return define(writer, RECORD_THREAD, thread);
}

static struct capture_blob within_limit(struct capture_blob blob)
{
    return blob.size > CAPTURE_MAX_BLOB ? (struct capture_blob){blob.bytes, CAPTURE_MAX_BLOB, true}
                                        : blob;
}

/*
 * Makes the keys by which blobs are looked up. Most blobs are known already, so the key is cheaper
 * to make than the blob's record: it is just the bytes, then the flag.
 */
static bool make_keys(struct buffer *scratch, const struct capture_blob_request *requests,
                      size_t count, struct interned *keys)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += within_limit(requests[i].blob).size + 1;
    scratch->size = 0;
    char *at = buffer_reserve(scratch, size);
    for (size_t i = 0; at && i < count; i++) {
        struct capture_blob blob = within_limit(requests[i].blob);
        if (blob.size > 0)
            memcpy(at, blob.bytes, blob.size);
        at[blob.size] = blob.truncated ? 1 : 0;
        keys[i] = (struct interned){.bytes = at, .size = blob.size + 1};
        at += blob.size + 1;
    }
    return at != NULL;
}

static bool define_blobs_locked(struct definitions *definitions,
                                const struct capture_blob_request *requests, size_t count)
{
    struct interner *known = &definitions->known[RECORD_BLOB];
    struct buffer *unwritten = &definitions->unwritten[RECORD_BLOB];
    struct interned keys[BLOBS_AT_ONCE];
    uint32_t numbers[BLOBS_AT_ONCE];
    size_t next_new = known->entries.count;
    if (!make_keys(&definitions->scratch, requests, count, keys) ||
        !interner_add_all(known, keys, count, numbers))
        return false;
    for (size_t i = 0; i < count; i++) {
        *requests[i].id = record_schemas[RECORD_BLOB].first_id + numbers[i];
        if (numbers[i] == next_new) {
            struct capture_blob blob = within_limit(requests[i].blob);
            add_weight(definitions, record_put(unwritten, RECORD_BLOB, &blob));
            next_new++;
        }
    }
    return !unwritten->failed;
}

void capture_define_blobs(struct capture_writer *writer,
                          const struct capture_blob_request *requests, size_t count)
{
    struct definitions *definitions = &writer->definitions;
    pthread_mutex_lock(&definitions->lock);
    for (size_t at = 0; at < count && !definitions->out_of_memory; at += BLOBS_AT_ONCE)
        definitions->out_of_memory = !define_blobs_locked(
            definitions, requests + at, MIN_OF(count - at, (size_t)BLOBS_AT_ONCE));
    for (size_t i = 0; definitions->out_of_memory && i < count; i++)
        *requests[i].id = 0;
    pthread_mutex_unlock(&definitions->lock);
}

uint32_t capture_define_blob(struct capture_writer *writer, const struct capture_blob *blob)
{
    uint64_t id = 0;
    capture_define_blobs(writer, &(struct capture_blob_request){*blob, &id}, 1);
    return (uint32_t)id;
}

uint32_t capture_define_file(struct capture_writer *writer, const struct capture_file *file)
{
    return define(writer, RECORD_FILE, file);
}

uint32_t capture_define_function(struct capture_writer *writer,
                                 const struct capture_function *function)
{
    return define(writer, RECORD_FUNCTION, function);
}

uint32_t capture_define_stack(struct capture_writer *writer, const struct capture_stack *stack)
{
    struct capture_stack cut = {stack->frames, CAPTURE_MAX_FRAMES, .end = STACK_TOO_DEEP};
    return define(writer, RECORD_STACK, stack->depth > CAPTURE_MAX_FRAMES ? &cut : stack);
}

void capture_define_symbol(struct capture_writer *writer, const struct capture_symbol *symbol)
{
    define(writer, RECORD_SYMBOL, symbol);
}

void capture_define_mapping(struct capture_writer *writer, const struct capture_mapping *mapping)
{
    define(writer, RECORD_MAPPING, mapping);
}

size_t capture_writer_definition_weight(struct capture_writer *writer)
{
    pthread_mutex_lock(&writer->definitions.lock);
    size_t weight = (size_t)writer->definitions.round_weight;
    pthread_mutex_unlock(&writer->definitions.lock);
    return weight;
}

void capture_writer_add_loss(struct capture_writer *writer, const struct capture_loss *loss)
{
    struct definitions *definitions = &writer->definitions;
    pthread_mutex_lock(&definitions->lock);
    record_put(&definitions->losses, RECORD_LOSS, loss);
    definitions->loss_reach = MAX_OF(definitions->loss_reach, loss->until);
    definitions->out_of_memory |= definitions->losses.failed;
    pthread_mutex_unlock(&definitions->lock);
}

void definitions_take_round(struct definitions *definitions, struct buffer *records)
{
    static const enum record_kind order[] = {RECORD_THREAD, RECORD_FILE,     RECORD_MAPPING,
                                             RECORD_SYMBOL, RECORD_FUNCTION, RECORD_STACK,
                                             RECORD_BLOB};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        struct buffer *unwritten = &definitions->unwritten[order[i]];
        buffer_add(records, unwritten->data, unwritten->size);
        unwritten->size = 0;
    }
    definitions->round_weight = 0;
}

void definitions_forget_segment(struct definitions *definitions)
{
    for (int kind = 0; kind < RECORD_KINDS; kind++) {
        interner_free(&definitions->known[kind]);
        buffer_free(&definitions->unwritten[kind]);
    }
    definitions->round_weight = definitions->segment_weight = 0;
}

void definitions_free(struct definitions *definitions)
{
    definitions_forget_segment(definitions);
    buffer_free(&definitions->scratch);
    buffer_free(&definitions->losses);
    pthread_mutex_destroy(&definitions->lock);
}
