/*
 * A record's layout depends on its event, which only an id inside the record tells. perf sees to
 * it that the id lies at the same place for all events, so the first one's layout finds it.
 */
#include "import/perf/record.h"

enum counter_format {
    COUNTERS_HAVE_TIMES = 1 << 0 | 1 << 1,
    COUNTER_HAS_EXTRAS = 1 << 2 | 1 << 4,
    COUNTERS_ARE_GROUP = 1 << 3,
};

enum {
    BRANCHES_HAVE_INDEX = 1 << 17,
    BRANCHES_HAVE_COUNTERS = 1 << 19,
    REGISTERS_OF_32_BITS = 1,
};

struct perf_record perf_record_of(struct perf_cursor bytes)
{
    struct perf_record record = {.kind = perf_u32(&bytes)};
    record.flags = (uint16_t)perf_u32(&bytes);
    record.body = bytes;
    record.chain = record.raw = record.registers = record.stack_copy = perf_take(&bytes, 0);
    return record;
}

static size_t size_of_words(uint64_t set)
{
    return 8 * (size_t)__builtin_popcountll(set);
}

static uint64_t word_if(uint64_t is_there, struct perf_cursor *bytes)
{
    return is_there ? perf_u64(bytes) : 0;
}

static uint64_t find_id(uint64_t contents, const struct perf_record *record)
{
    struct perf_cursor bytes = record->body;
    bool is_at_edge = contents & PERF_HAS_IDENTIFIER;
    if (!is_at_edge && !(contents & PERF_HAS_ID))
        return 0;
    uint64_t before = PERF_HAS_IP | PERF_HAS_TID | PERF_HAS_TIME | PERF_HAS_ADDRESS;
    uint64_t after = PERF_HAS_STREAM | PERF_HAS_CPU;
    if (record->kind == PERF_SAMPLE)
        perf_take(&bytes, is_at_edge ? 0 : size_of_words(contents & before));
    else
        perf_take(&bytes, bytes.left - 8 - (is_at_edge ? 0 : size_of_words(contents & after)));
    return perf_u64(&bytes);
}

static void skip_counters(uint64_t format, struct perf_cursor *bytes)
{
    uint64_t count = format & COUNTERS_ARE_GROUP ? perf_u64(bytes) : 1;
    perf_take(bytes, size_of_words(format & COUNTERS_HAVE_TIMES));
    perf_take_array(bytes, count, 8 + size_of_words(format & COUNTER_HAS_EXTRAS));
}

/* The other records end with the same words as a sample has at its start. */
static void read_origin(uint64_t contents, struct perf_cursor *bytes, struct perf_record *record)
{
    uint64_t thread = word_if(contents & PERF_HAS_TID, bytes);
    record->pid = (uint32_t)thread;
    record->tid = (uint32_t)(thread >> 32);
    record->time = word_if(contents & PERF_HAS_TIME, bytes);
    record->address = word_if(contents & PERF_HAS_ADDRESS, bytes);
    perf_take(bytes, size_of_words(contents & (PERF_HAS_ID | PERF_HAS_STREAM)));
    record->cpu = (uint32_t)word_if(contents & PERF_HAS_CPU, bytes);
}

/* A chain that lacks its user part ends with a marker and the cookie. */
static void take_cookie(struct perf_record *record)
{
    const uint64_t deferred_marker = (uint64_t)-640;
    struct perf_cursor tail = record->chain;
    if (tail.left < 16)
        return;
    struct perf_cursor head = perf_take(&tail, tail.left - 16);
    if (perf_u64(&tail) != deferred_marker)
        return;
    record->is_deferred = true;
    record->cookie = perf_u64(&tail);
    record->chain = head;
}

static void skip_branches(uint64_t format, struct perf_cursor *bytes)
{
    uint64_t count = perf_u64(bytes);
    word_if(format & BRANCHES_HAVE_INDEX, bytes);
    perf_take_array(bytes, count, format & BRANCHES_HAVE_COUNTERS ? 32 : 24);
}

/* The copy has a fixed room, and then says how much of that is filled. */
static void take_stack_copy(const struct perf_event *event, struct perf_cursor *bytes,
                            struct perf_record *record)
{
    if (event->contents & PERF_HAS_BRANCHES)
        skip_branches(event->branch_format, bytes);
    uint64_t kind = word_if(event->contents & PERF_HAS_REGISTERS, bytes);
    record->is_32_bit = kind == REGISTERS_OF_32_BITS;
    record->registers = perf_take(bytes, kind ? size_of_words(event->register_set) : 0);
    struct perf_cursor room = perf_take(bytes, perf_u64(bytes));
    record->stack_copy = perf_take(&room, word_if(room.left, bytes));
}

static bool decode_sample(const struct perf_event *event, struct perf_record *record)
{
    struct perf_cursor bytes = record->body;
    uint64_t contents = event->contents;
    word_if(contents & PERF_HAS_IDENTIFIER, &bytes);
    record->ip = word_if(contents & PERF_HAS_IP, &bytes);
    read_origin(contents, &bytes, record);
    record->period = contents & PERF_HAS_PERIOD ? perf_u64(&bytes) : event->rate;
    if (contents & PERF_HAS_COUNTERS)
        skip_counters(event->counter_format, &bytes);
    if (contents & PERF_HAS_CHAIN)
        record->chain = perf_take_array(&bytes, perf_u64(&bytes), 8);
    take_cookie(record);
    if (contents & PERF_HAS_RAW)
        record->raw = perf_take(&bytes, perf_u32(&bytes));
    if (contents & PERF_HAS_STACK_COPY)
        take_stack_copy(event, &bytes, record);
    return !bytes.failed;
}

static bool decode_other(const struct perf_event *event, struct perf_record *record)
{
    if (!(event->flags & PERF_RECORDS_HAVE_IDS))
        return true;
    uint64_t contents = event->contents & (PERF_HAS_TID | PERF_HAS_TIME | PERF_HAS_ID |
                                           PERF_HAS_STREAM | PERF_HAS_CPU | PERF_HAS_IDENTIFIER);
    struct perf_cursor bytes = record->body;
    record->body = perf_take(&bytes, bytes.left - size_of_words(contents));
    read_origin(contents, &bytes, record);
    if (record->kind == PERF_DEFERRED_CHAIN) {
        struct perf_cursor body = record->body;
        record->cookie = perf_u64(&body);
        record->chain = perf_take_array(&body, perf_u64(&body), 8);
    }
    return !bytes.failed && !record->chain.failed;
}

bool perf_record_decode(const struct perf_header *header, struct perf_record *record)
{
    if (header->events.count == 0)
        return false;
    if (header->events.count > 1) {
        uint64_t id = find_id(header->events.items[0].contents, record);
        const struct map_entry *entry = map_find(&header->event_by_id, id);
        if (!entry && id != 0 && record->kind == PERF_SAMPLE)
            return false;
        record->event = entry ? entry->number : 0;
    }
    const struct perf_event *event = &header->events.items[record->event];
    return record->kind == PERF_SAMPLE ? decode_sample(event, record) : decode_other(event, record);
}
