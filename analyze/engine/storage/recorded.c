#include "analyze/engine/storage/recorded.h"

#include "analyze/engine/kept.h"

#include "analyze/binding.h"
#include "analyze/engine/probes.h"
#include "format/lacks.h"

/* Nothing is ever mapped below this, so reading there needs no recording to fail. */
#define NULL_PAGE_END 4096

/* The bytes that one field holds from some address on. */
struct snippet {
    uint64_t id; /* of the segment's blob if it starts at that address, else 0 */
    const char *bytes;
    size_t size; /* with the NUL that ended a text */
    bool is_truncated;
};

/* An event, and the blobs that its fields name. */
struct source {
    const struct capture_probe *probe;
    const uint64_t *values;
    const struct capture_blob *blobs;
};

static struct source source_of(const struct engine *engine, const struct op *op)
{
    const struct sample *sample = &engine->sample;
    if (!engine_probe_is_own(op_probe(op)))
        return (struct source){op_probe(op), engine->now.values, engine->segment->blobs};
    return (struct source){sample->probe ? sample->probe : op_probe(op), sample->values,
                           sample->blobs};
}

/* The longest snippet at the address; its `bytes` are NULL if there is none. */
static struct snippet find(const struct engine *engine, const struct op *op,
                           enum capture_field_kind kind, uint64_t address)
{
    struct source source = source_of(engine, op);
    struct snippet best = {0};
    for (uint32_t i = 0; i < source.probe->field_count; i++) {
        const struct capture_field *field = &source.probe->fields[i];
        uint64_t id = source.values[i];
        if (field->kind != kind || id < FACT_FIRST_ID)
            continue;
        const struct capture_blob *blob = &source.blobs[id];
        uint64_t offset = address - source.values[field->address_field];
        size_t size = blob->size + (size_t)((field->flags & FIELD_IS_TEXT) && !blob->truncated);
        bool is_whole_blob = offset == 0 && source.blobs != engine->sample.blobs;
        if (offset < size && size - offset > best.size)
            best = (struct snippet){is_whole_blob ? id : 0, blob->bytes + offset, size - offset,
                                    blob->truncated};
    }
    return best;
}

static bool was_unreadable(const struct engine *engine, const struct op *op,
                           enum capture_field_kind kind, uint64_t address)
{
    struct source source = source_of(engine, op);
    for (uint32_t i = 0; i < source.probe->field_count; i++) {
        const struct capture_field *field = &source.probe->fields[i];
        if (field->kind == kind && source.values[i] == FACT_UNREADABLE &&
            address == source.values[field->address_field])
            return true;
    }
    return false;
}

static bool is_impossible(const struct engine *engine, enum capture_field_kind kind,
                          uint64_t address)
{
    bool is_kernel_address = address >> 56 == 0xff;
    if (!engine->setup.info || address < NULL_PAGE_END)
        return true;
    return kind == FIELD_KERNEL_MEMORY ? !is_kernel_address : is_kernel_address;
}

static bool explain_absence(struct engine *engine, const struct op *op,
                            enum capture_field_kind kind, uint64_t address)
{
    if (is_impossible(engine, kind, address) || was_unreadable(engine, op, kind, address))
        return fault_raise(engine, FAULT_BAD_ADDRESS, address);
    return fault_not_taken(engine, kind == FIELD_USER_MEMORY ? "user memory" : "kernel memory");
}

const char *recorded_kernel_bytes(struct engine *engine, const struct op *op, uint64_t address,
                                  uint64_t size)
{
    struct snippet snippet = find(engine, op, FIELD_KERNEL_MEMORY, address);
    if (snippet.bytes && snippet.size >= size)
        return snippet.bytes;
    explain_absence(engine, op, FIELD_KERNEL_MEMORY, address);
    return NULL;
}

bool recorded_copy_user(struct engine *engine, const struct op *op, uint64_t address, char *to,
                        uint64_t size)
{
    struct snippet snippet = find(engine, op, FIELD_USER_MEMORY, address);
    if (!snippet.bytes || (snippet.size < size && !snippet.is_truncated))
        return explain_absence(engine, op, FIELD_USER_MEMORY, address);
    size_t held = MIN_OF(size, snippet.size);
    memcpy(to, snippet.bytes, held);
    memset(to + held, 0, size - held);
    if (held < size)
        fault_count_truncation(engine, op);
    return true;
}

static bool blob_string(struct engine *engine, uint64_t id, uint64_t most, uint64_t *result)
{
    return fault_check_word(engine, names_add_blob(engine->names, engine->segment, id, most),
                            result);
}

/* NO_SPAN unless the entry of this system call had a path at the address. */
static struct span kept_path(const struct engine *engine, const struct op *op, uint64_t address)
{
    if (!(op->site->derivations & 1U << DERIVATION_ENTRY_PATHS))
        return NO_SPAN;
    const struct thread_path *paths = engine->now.thread->locals->paths;
    for (size_t i = 0; i < THREAD_PATH_COUNT; i++)
        if (paths[i].word != 0 && paths[i].address == address)
            return engine_span(engine, paths[i].word);
    return NO_SPAN;
}

bool recorded_string(struct engine *engine, const struct op *op, enum capture_field_kind kind,
                     uint64_t address, uint64_t most, uint64_t *result)
{
    struct snippet snippet = find(engine, op, kind, address);
    if (!snippet.bytes) {
        struct span path = kind == FIELD_USER_MEMORY ? kept_path(engine, op, address) : NO_SPAN;
        if (!path.bytes)
            return explain_absence(engine, op, kind, address);
        return engine_make_string(engine, span_between(path, 0, MIN_OF(path.size, most)), result);
    }
    if (snippet.size < most && snippet.bytes[snippet.size - 1] != '\0' &&
        !memchr(snippet.bytes, '\0', snippet.size))
        fault_count_truncation(engine, op);
    if (snippet.id != 0)
        return blob_string(engine, snippet.id, most, result);
    size_t size = strnlen(snippet.bytes, MIN_OF(most, snippet.size));
    return engine_make_string(engine, (struct span){snippet.bytes, size}, result);
}

bool recorded_field_string(struct engine *engine, const struct op *op, uint32_t field,
                           uint64_t *result)
{
    uint64_t id = engine->now.values[field];
    if (id == FACT_NOT_TAKEN)
        return fault_not_taken(engine, op_probe(op)->fields[field].name);
    if (id == FACT_UNREADABLE)
        return fault_raise(engine, FAULT_BAD_ADDRESS, 0);
    if (UNLIKELY(id & KEPT_MARK)) {
        if (kept_unpack(id).is_long_path)
            fault_count_doubt(engine, op, DOUBT_LONG_PATH);
        else if (kept_unpack(id).is_cut)
            fault_count_truncation(engine, op);
        *result = kept_unpack(id).word;
        return true;
    }
    const struct capture_blob *blob = &engine->segment->blobs[id];
    if (blob->truncated && capture_path_is_cut(blob->bytes))
        fault_count_doubt(engine, op, DOUBT_LONG_PATH);
    else if (capture_blob_is_short(blob, engine->string_size))
        fault_count_truncation(engine, op);
    return blob_string(engine, id, engine->string_size, result);
}

const struct op *recorded_keep_sample(struct engine *engine, const struct op *op)
{
    struct sample *sample = &engine->sample;
    const struct capture_probe *probe = op_probe(op);
    arena_free(&sample->bytes);
    sample->probe = probe;
    for (uint32_t i = 0; i < probe->field_count; i++) {
        uint64_t value = engine->now.values[i];
        enum capture_field_kind kind = probe->fields[i].kind;
        sample->values[i] = kind == FIELD_INTEGER || value < FACT_FIRST_ID ? value : FACT_NOT_TAKEN;
        if (kind != FIELD_KERNEL_MEMORY || value < FACT_FIRST_ID)
            continue;
        struct capture_blob *blob = &sample->blobs[FACT_FIRST_ID + i];
        *blob = engine->segment->blobs[value];
        blob->bytes = arena_copy(&sample->bytes, blob->bytes, blob->size);
        if (!blob->bytes) {
            fault_no_memory(engine);
            return NULL;
        }
        sample->values[i] = FACT_FIRST_ID + i;
    }
    return op + 1;
}

static bool holds_whole_path(const struct engine *engine, const struct capture_field *field,
                             uint64_t id)
{
    if (field->kind != FIELD_USER_MEMORY || !(field->flags & FIELD_IS_PATH) || id < FACT_FIRST_ID)
        return false;
    const struct capture_blob *blob = &engine->segment->blobs[id];
    return !blob->truncated || blob->size >= engine->string_size;
}

/* Calls that take a path and fill a buffer, which a program may lay over that path. */
static const struct output {
    const char *function;
    uint32_t argument;
    uint32_t size; /* the least that is written, or 0 if the next argument is the buffer's size */
} outputs[] = {
    {"readlink", 1, 0},  {"readlinkat", 2, 0}, {"getxattr", 2, 0},   {"lgetxattr", 2, 0},
    {"listxattr", 1, 0}, {"llistxattr", 1, 0}, {"stat", 1, 64},      {"lstat", 1, 64},
    {"stat64", 1, 96},   {"lstat64", 1, 96},   {"fstatat64", 2, 96}, {"newfstatat", 2, 128},
    {"statx", 4, 256},   {"statfs", 1, 64},    {"statfs64", 2, 84},  {"name_to_handle_at", 2, 8},
};

static uint64_t argument_of(const struct capture_probe *probe, const uint64_t *values,
                            uint32_t index)
{
    uint32_t field =
        index < probe->argument_count ? probe->arguments[index].field : CAPTURE_NO_FIELD;
    return field == CAPTURE_NO_FIELD ? 0 : values[field];
}

static bool may_be_overwritten(const struct capture_probe *probe, const uint64_t *values,
                               uint64_t path, uint64_t length)
{
    for (const struct output *row = outputs; row < outputs + COUNT_OF(outputs); row++) {
        uint64_t start = argument_of(probe, values, row->argument);
        uint64_t size = row->size ? row->size : argument_of(probe, values, row->argument + 1);
        bool overlaps = size > 0 && (start - path <= length || path - start < size);
        if (overlaps && strcmp(row->function, probe->function) == 0)
            return true;
    }
    return false;
}

const struct op *recorded_keep_paths(struct engine *engine, const struct op *op)
{
    const struct capture_probe *probe = op_probe(op);
    const uint64_t *values = engine->now.values;
    struct thread_path *paths = engine->now.thread->locals->paths;
    memset(paths, 0, THREAD_PATH_COUNT * sizeof(*paths));
    for (uint32_t i = 0, kept = 0; i < probe->field_count && kept < THREAD_PATH_COUNT; i++) {
        if (!holds_whole_path(engine, &probe->fields[i], values[i]))
            continue;
        uint64_t address = values[probe->fields[i].address_field];
        if (may_be_overwritten(probe, values, address, engine->segment->blobs[values[i]].size))
            continue;
        paths[kept].address = address;
        if (!blob_string(engine, values[i], engine->string_size, &paths[kept++].word))
            return NULL;
    }
    return op + 1;
}

const struct op *recorded_forget_paths(struct engine *engine, const struct op *op)
{
    struct thread_locals *locals = engine->now.thread->locals;
    memset(locals->paths, 0, sizeof(locals->paths));
    return op + 1;
}
