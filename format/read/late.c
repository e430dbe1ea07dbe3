/*
 * A second reader goes through the definitions of every segment and skips the events. It reports
 * nothing: damage costs the names behind it, and the first reader will meet it too.
 */
#include "format/read/late.h"

#include "format/read/state.h"

enum {
    MAX_SIZE = 128 << 20,
    /* Each segment gets the names again, so a small capture could otherwise stand for a huge one.
     */
    FREE_SYMBOLS = 1 << 22,
    SYMBOLS_PER_BYTE = 4,
};

static uint32_t number_of(struct late_names *names, const struct capture_file *file, bool adds)
{
    struct buffer key = {0};
    buffer_add(&key, &file->edition, sizeof file->edition);
    buffer_add_string(&key, file->path);
    uint32_t number = key.failed ? INTERNER_NONE
                      : adds     ? interner_add(&names->keys, key.data, key.size)
                                 : interner_find(&names->keys, key.data, key.size);
    buffer_free(&key);
    return number;
}

static void keep(struct late_names *names, const struct capture_file *file,
                 struct capture_symbol symbol)
{
    names->size += sizeof symbol + strlen(symbol.name) + strlen(file->path);
    if (names->size > MAX_SIZE || !VECTOR_RESERVE(&names->files, names->files.count + 1))
        return;
    uint32_t number = number_of(names, file, true);
    if (number == names->files.count)
        names->files.items[names->files.count++] = (struct late_file){0};
    symbol.name = arena_string(&names->keys.arena, symbol.name);
    if (number == INTERNER_NONE || !symbol.name ||
        !VECTOR_PUSH(&names->files.items[number].symbols, symbol))
        names->size = MAX_SIZE;
}

static void leave_segment(struct late_names *names, struct capture_reader *scout)
{
    if (!scout->at.store)
        return;
    struct capture_segment segment = store_snapshot(scout->at.store);
    for (uint32_t i = 0; i < segment.symbol_count && names->size < MAX_SIZE; i++)
        if (segment.files[segment.symbols[i].file].is_late)
            keep(names, &segment.files[segment.symbols[i].file], segment.symbols[i]);
    store_release(segment.store);
    walk_leave_segment(scout);
}

static bool load_round(struct capture_reader *scout, const struct chunk *chunk)
{
    struct round_summary summary;
    struct cursor body;
    if (!round_summary_parse(chunk->summary, &summary) ||
        summary.chunk_bytes > scout->input.size - scout->input.position ||
        !input_body(&scout->input, chunk, &body) ||
        store_load(scout->at.store, body, scout->zstd, NULL) != PARSE_OK)
        return false;
    scout->input.position += summary.chunk_bytes;
    scout->at.sequence += summary.chunk_count;
    return true;
}

static void scan_part(struct late_names *names, struct capture_reader *scout)
{
    struct read_position *at = &scout->at;
    for (struct chunk chunk; input_scan(&scout->input, &chunk) == SCAN_CHUNK;) {
        bool follows = chunk.header.segment == at->segment && chunk.header.sequence == at->sequence;
        at->segment = chunk.header.segment;
        at->sequence = chunk.header.sequence + 1;
        if (chunk.header.kind == CHUNK_SEGMENT) {
            leave_segment(names, scout);
            at->store = store_open(0);
        } else if (at->store &&
                   (!follows || (chunk.header.kind == CHUNK_ROUND && !load_round(scout, &chunk)))) {
            leave_segment(names, scout);
        }
    }
    leave_segment(names, scout);
}

static void look(struct capture_reader *reader)
{
    struct capture_reader scout = {.status = reader->status,
                                   .zstd = reader->zstd,
                                   .input = reader->input,
                                   .marker = reader->marker};
    struct error ignored;
    scout.parts = reader->parts;
    scout.input.window = (struct buffer){0};
    for (size_t i = 0; i < scout.parts.count; i++)
        if (parts_enter(&scout, i, &ignored))
            scan_part(&reader->late, &scout);
    parts_leave(&scout);
}

const struct late_file *late_names_find(struct capture_reader *reader,
                                        const struct capture_file *file)
{
    struct late_names *names = &reader->late;
    if (!names->has_looked && reader->status.is_seekable)
        look(reader);
    names->has_looked = true;
    uint32_t number = number_of(names, file, false);
    if (number >= names->files.count ||
        names->given > FREE_SYMBOLS + SYMBOLS_PER_BYTE * reader->status.size)
        return NULL;
    names->given += names->files.items[number].symbols.count;
    return &names->files.items[number];
}

void late_names_free(struct late_names *names)
{
    VECTOR_EACH(file, &names->files)
        VECTOR_FREE(&file->symbols);
    VECTOR_FREE(&names->files);
    interner_free(&names->keys);
}
