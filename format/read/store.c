/*
 * Other threads read earlier rounds' definitions while more are added. The tables need no lock for
 * that: one that must grow is copied, and the old copy stays. Only the range indexes take one.
 */
#include "format/read/store.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/map.h"
#include "format/read/late.h"
#include "format/read/ranges.h"
#include "format/read/state.h"
#include "format/wire/record.h"

enum {
    MAX_LATE_SYMBOLS = 1 << 20
};

struct table {
    char *items;
    uint32_t count, capacity;
};

struct segment_store {
    atomic_size_t holders;
    uint64_t serial;
    struct arena arena;
    struct table tables[RECORD_KINDS];
    uint64_t allowance;
    uint32_t late_count;
    struct buffer history;
    pthread_rwlock_t lock;
    struct ranges symbols, mappings;
    struct map main_threads; /* ids by address space, of those stored without a procname */
};

static bool append(struct segment_store *store, enum record_kind kind, const void *item)
{
    struct table *table = &store->tables[kind];
    size_t size = record_schemas[kind].size;
    if (table->count == table->capacity) {
        uint32_t capacity = MAX_OF(2 * table->capacity, 4U);
        char *items = arena_array(&store->arena, capacity, size);
        if (!items)
            return false;
        if (table->items)
            memcpy(items, table->items, table->count * size);
        table->items = items;
        table->capacity = capacity;
    }
    memcpy(table->items + table->count++ * size, item, size);
    return true;
}

/* What the ids below the first stand for. */
static bool append_blanks(struct segment_store *store)
{
    for (enum record_kind kind = RECORD_THREAD; kind < RECORD_KINDS; kind++) {
        if (!record_is_definition(kind))
            continue;
        struct wire_record record = {kind, cursor_over(NULL, 0)};
        union definition blank;
        uint64_t allowance = UINT64_MAX;
        record_parse(&record, &blank, &store->arena, &allowance);
        for (uint32_t id = 0; id < record_schemas[kind].first_id; id++)
            if (!append(store, kind, &blank))
                return false;
    }
    return true;
}

struct segment_store *store_open(uint64_t serial)
{
    struct segment_store *store = calloc(1, sizeof *store);
    if (!store)
        return NULL;
    atomic_init(&store->holders, 1);
    pthread_rwlock_init(&store->lock, NULL);
    store->serial = serial;
    store->allowance = RECORDS_MAX_WEIGHT;
    if (append_blanks(store))
        return store;
    store_release(store);
    return NULL;
}

enum parse_result records_expand(struct cursor body, ZSTD_DCtx *zstd, const struct buffer *history,
                                 struct buffer *records)
{
    struct block block = block_take(&body, MIN_OF(body_allowance(body.left), RECORDS_MAX_WEIGHT));
    char *room = buffer_reserve(records, block.size);
    if (!room || (history && history->failed))
        return PARSE_NO_MEMORY;
    enum parse_result result =
        body.failed ? PARSE_MALFORMED : block_expand(&block, zstd, history, room);
    records->size = result == PARSE_OK ? block.size : 0;
    return result;
}

/* They go just after their file, so that the file's own symbols count before them. */
static bool append_late_names(struct segment_store *store, const struct late_file *late)
{
    for (size_t i = 0; late && i < late->symbols.count && store->late_count < MAX_LATE_SYMBOLS;
         i++) {
        struct capture_symbol symbol = late->symbols.items[i];
        symbol.file = store->tables[RECORD_FILE].count - 1;
        if (!append(store, RECORD_SYMBOL, &symbol))
            return false;
        store->late_count++;
    }
    return true;
}

static enum parse_result add_record(struct segment_store *store, struct cursor *records,
                                    uint64_t *allowance, struct capture_reader *reader)
{
    struct wire_record record;
    union definition item;
    enum parse_result result = record_take(records, &record);
    if (result != PARSE_OK || record.kind == 0)
        return result;
    if (!record_is_definition(record.kind))
        return PARSE_MALFORMED;
    result = record_parse(&record, &item, &store->arena, allowance);
    if (result != PARSE_OK)
        return result;
    if (!definition_is_valid(record.kind, &item, store->tables[RECORD_FILE].count,
                             store->tables[RECORD_FUNCTION].count))
        return PARSE_MALFORMED;
    bool has_late =
        reader && record.kind == RECORD_FILE && item.file.kind == FILE_JIT && !item.file.is_late;
    return append(store, record.kind, &item) &&
                   (!has_late || append_late_names(store, late_names_find(reader, &item.file)))
               ? PARSE_OK
               : PARSE_NO_MEMORY;
}

static struct capture_segment tables_of(struct segment_store *store)
{
    const struct table *tables = store->tables;
    return (struct capture_segment){
        .serial = store->serial,
        .threads = (const void *)tables[RECORD_THREAD].items,
        .blobs = (const void *)tables[RECORD_BLOB].items,
        .stacks = (const void *)tables[RECORD_STACK].items,
        .files = (const void *)tables[RECORD_FILE].items,
        .functions = (const void *)tables[RECORD_FUNCTION].items,
        .symbols = (const void *)tables[RECORD_SYMBOL].items,
        .mappings = (const void *)tables[RECORD_MAPPING].items,
        .thread_count = tables[RECORD_THREAD].count,
        .blob_count = tables[RECORD_BLOB].count,
        .stack_count = tables[RECORD_STACK].count,
        .file_count = tables[RECORD_FILE].count,
        .function_count = tables[RECORD_FUNCTION].count,
        .symbol_count = tables[RECORD_SYMBOL].count,
        .mapping_count = tables[RECORD_MAPPING].count,
        .store = store,
    };
}

static bool index_ranges(struct segment_store *store)
{
    struct capture_segment segment = tables_of(store);
    bool ok = true;
    pthread_rwlock_wrlock(&store->lock);
    while (ok && store->symbols.all.count < segment.symbol_count) {
        const struct capture_symbol *symbol = &segment.symbols[store->symbols.all.count];
        uint64_t end = symbol->offset + MIN_OF(symbol->size, UINT64_MAX - symbol->offset);
        ok = ranges_add(&store->symbols, symbol->file, symbol->offset, end, 0);
    }
    while (ok && store->mappings.all.count < segment.mapping_count) {
        const struct capture_mapping *map = &segment.mappings[store->mappings.all.count];
        ok = ranges_add(&store->mappings, map->space, map->start, map->end, map->since);
    }
    ranges_settle(&store->symbols);
    ranges_settle(&store->mappings);
    pthread_rwlock_unlock(&store->lock);
    return ok;
}

static bool is_unnamed_main_thread(const struct capture_thread *thread)
{
    return !thread->procname && thread->tid == thread->pid && thread->pid != 0;
}

/*
 * Older captures do not store `procname`. It is the name of the main thread, which may be defined
 * anywhere in the same round. Nor do they say that a command line was cut, which its length shows.
 * Threads from `first` on are not yet shared with others.
 */
static bool complete_older_threads(struct segment_store *store, uint32_t first)
{
    const struct table *table = &store->tables[RECORD_THREAD];
    struct capture_thread *threads = (void *)table->items;
    for (uint32_t id = first; id < table->count; id++) {
        if (!is_unnamed_main_thread(&threads[id]))
            continue;
        struct map_entry *entry = map_insert(&store->main_threads, threads[id].space);
        if (!entry)
            return false;
        if (entry->number == 0)
            entry->number = id;
    }
    for (uint32_t id = first; id < table->count; id++) {
        struct capture_thread *thread = &threads[id];
        if (thread->procname)
            continue;
        struct map_entry *entry = map_find(&store->main_threads, thread->space);
        if (entry && is_unnamed_main_thread(thread))
            entry->number = id;
        bool is_main = thread->tid == thread->pid;
        thread->procname = is_main || !entry ? thread->execname : threads[entry->number].execname;
        thread->inexact |= is_main || entry ? 0 : INEXACT_PROCNAME;
        if (thread->psargs && strlen(thread->psargs) >= CAPTURE_USUAL_PSARGS - 1)
            thread->inexact |= INEXACT_PSARGS;
    }
    return true;
}

enum parse_result store_load(struct segment_store *store, struct cursor body, ZSTD_DCtx *zstd,
                             struct capture_reader *reader)
{
    if (body.left == 0)
        return PARSE_OK;
    struct buffer records = {0};
    uint64_t granted = MIN_OF(store->allowance, body_allowance(body.left)), allowance = granted;
    enum parse_result result = records_expand(body, zstd, &store->history, &records);
    struct cursor cursor = cursor_over(records.data, records.size);
    uint32_t first_thread = store->tables[RECORD_THREAD].count;
    while (result == PARSE_OK && cursor.left > 0)
        result = add_record(store, &cursor, &allowance, reader);
    store->allowance -= granted - allowance;
    history_add(&store->history, records.data, records.size);
    buffer_free(&records);
    if (result == PARSE_OK && !(index_ranges(store) && complete_older_threads(store, first_thread)))
        return PARSE_NO_MEMORY;
    struct capture_thread *threads = (void *)store->tables[RECORD_THREAD].items;
    for (uint32_t id = first_thread; reader && id < store->tables[RECORD_THREAD].count; id++)
        outdated_mark(reader, &threads[id]);
    return result;
}

struct capture_segment store_snapshot(struct segment_store *store)
{
    atomic_fetch_add(&store->holders, 1);
    return tables_of(store);
}

void store_release(struct segment_store *store)
{
    if (!store || atomic_fetch_sub(&store->holders, 1) > 1)
        return;
    arena_free(&store->arena);
    buffer_free(&store->history);
    map_free(&store->main_threads);
    VECTOR_FREE(&store->symbols.all);
    VECTOR_FREE(&store->mappings.all);
    pthread_rwlock_destroy(&store->lock);
    free(store);
}

const struct capture_symbol *capture_find_symbol(const struct capture_segment *segment,
                                                 uint32_t file, uint64_t offset)
{
    struct segment_store *store = segment->store;
    pthread_rwlock_rdlock(&store->lock);
    uint32_t found = ranges_find(&store->symbols, file, offset, 0, segment->symbol_count);
    pthread_rwlock_unlock(&store->lock);
    return found == RANGE_NONE ? NULL : &segment->symbols[found];
}

const struct capture_mapping *capture_find_mapping(const struct capture_segment *segment,
                                                   uint64_t space, uint64_t address, uint64_t time)
{
    struct segment_store *store = segment->store;
    pthread_rwlock_rdlock(&store->lock);
    uint32_t found = ranges_find(&store->mappings, space, address, time, segment->mapping_count);
    pthread_rwlock_unlock(&store->lock);
    return found == RANGE_NONE ? NULL : &segment->mappings[found];
}
