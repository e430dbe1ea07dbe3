#include "import/perf/code.h"

#include <sys/utsname.h>

#include "base/hash.h"

#define KERNEL_PATH "[kernel.kallsyms]"

enum {
    MAPPING_IS_DATA = 1 << 13,
    MAPPING_HAS_BUILD_ID = 1 << 14,
    MOST_FILES_NAMED = 3,
};

struct import_file {
    struct capture_file definition;
    bool is_used;
    struct local_names *names; /* NULL for the kernel's, and if none were found */
    uint64_t segment;
    uint32_t id; /* in that segment, or 0 */
};

/*
 * A mapping as perf reported it, which is how the capture states it. It is the backing of whatever
 * pieces later mappings leave of it in an address space.
 */
struct import_mapping {
    uint64_t since, start, end, offset;
    struct import_file *file; /* NULL for memory with no file behind it */
};

static struct import_file *find_file(struct import_code *code, struct capture_file definition,
                                     size_t path_size)
{
    struct buffer key = {0};
    buffer_add(&key, definition.path, path_size);
    buffer_add_char(&key, '\0');
    buffer_add(&key, definition.build_id, definition.build_id_size);
    uint32_t number = key.failed ? INTERNER_NONE : interner_add(&code->keys, key.data, key.size);
    buffer_free(&key);
    if (number < code->files.count)
        return code->files.items[number];
    struct import_file *file = ARENA_NEW(&code->arena, struct import_file);
    if (number != code->files.count || !file || !VECTOR_PUSH(&code->files, file)) {
        code->out_of_memory = true;
        return NULL;
    }
    file->definition = definition;
    file->definition.path = code->keys.entries.items[number].bytes;
    return file;
}

/* The kernel's own path ends with the name of a symbol, and its offset is that one's address. */
static struct import_file *kernel_file(struct import_code *code, struct capture_file definition,
                                       uint64_t offset)
{
    const char *path = definition.path, *slash = strrchr(path, '/');
    definition.kind = FILE_KERNEL;
    if (strncmp(path, KERNEL_PATH, strlen(KERNEL_PATH)) == 0) {
        code->anchor = arena_string(&code->arena, path + strlen(KERNEL_PATH));
        code->anchor_address = offset;
        definition.path = "vmlinux";
    } else {
        definition.path = slash ? slash + 1 : path + (path[0] == '[');
    }
    return find_file(code, definition, strcspn(definition.path, ".]"));
}

static void find_build_id(const struct import_code *code, const struct perf_record *record,
                          struct perf_cursor identity, struct capture_file *file)
{
    bool is_kernel = strncmp(file->path, KERNEL_PATH, strlen(KERNEL_PATH)) == 0;
    const struct perf_build_id *listed =
        perf_header_build_id(code->header, is_kernel ? KERNEL_PATH : file->path);
    if (identity.left > 0 && (record->flags & MAPPING_HAS_BUILD_ID)) {
        uint8_t size = (uint8_t)perf_u32(&identity);
        file->build_id_size = MIN_OF(size, PERF_BUILD_ID_SIZE);
        memcpy(file->build_id, identity.at, file->build_id_size);
    } else if (listed) {
        file->build_id_size = listed->size;
        memcpy(file->build_id, listed->bytes, listed->size);
    }
}

void import_code_map(struct import_code *code, struct spaces *spaces, uint32_t pid,
                     const struct perf_record *record)
{
    struct perf_cursor body = record->body;
    struct import_mapping mapping = {.since = record->time};
    perf_take(&body, 8);
    mapping.start = perf_u64(&body);
    mapping.end = mapping.start + perf_u64(&body);
    mapping.offset = perf_u64(&body);
    struct perf_cursor identity = perf_take(&body, record->kind == PERF_FULL_MAPPING ? 32 : 0);
    struct capture_file file = {.kind = FILE_USER, .path = perf_text(&body)};
    if (body.failed || mapping.end <= mapping.start || (record->flags & MAPPING_IS_DATA))
        return;
    find_build_id(code, record, identity, &file);
    bool is_kernel = (record->flags & PERF_MODE_MASK) == PERF_IN_KERNEL;
    if (is_kernel) {
        mapping.file = kernel_file(code, file, mapping.offset);
        mapping.offset = 0;
    } else if (strncmp(file.path, "//", 2) != 0) {
        mapping.file = find_file(code, file, strlen(file.path));
    }
    struct mapping placed = {mapping.start, mapping.end, mapping.offset, mapping.since,
                             arena_copy(&code->arena, &mapping, sizeof mapping)};
    bool is_added = placed.backing && (is_kernel ? space_map(&code->kernel, &placed)
                                                 : spaces_map(spaces, pid, &placed));
    code->out_of_memory |= !is_added;
}

static void open_names(struct import_code *code, struct import_file *file)
{
    struct utsname own;
    const char *release = code->header->kernel;
    file->is_used = true;
    if (file->definition.kind == FILE_USER)
        file->names = local_names_of_file(code->root, &file->definition);
    else if (code->kernel_names || !code->anchor)
        return;
    else if (code->kallsyms || (release && uname(&own) == 0 && strcmp(own.release, release) == 0))
        code->kernel_names =
            local_names_of_kernel(code->kallsyms, code->anchor, code->anchor_address);
}

static bool is_new(struct import_code *code, const void *owner, uint64_t value)
{
    uint64_t key = hash_integer((uintptr_t)owner) ^ value;
    if (map_find(&code->defined, key))
        return false;
    code->out_of_memory |= !map_insert(&code->defined, key);
    return true;
}

static void define_symbol(struct import_code *code, struct capture_writer *writer,
                          const struct import_mapping *mapping, uint64_t offset)
{
    const struct import_file *file = mapping->file;
    bool is_kernel = file->definition.kind == FILE_KERNEL;
    uint64_t base = is_kernel ? mapping->start : 0;
    struct local_names *names = is_kernel ? code->kernel_names : file->names;
    struct local_function function = {0};
    if (names && local_names_find(names, file->definition.path, base + offset, &function) &&
        function.start >= base && is_new(code, &file->id, function.start))
        capture_define_symbol(writer,
                              &(struct capture_symbol){file->id, function.start - base,
                                                       function.size, buffer_text(&function.name)});
    code->out_of_memory |= function.name.failed;
    buffer_free(&function.name);
}

struct capture_frame import_code_frame(struct import_code *code, struct capture_writer *writer,
                                       struct import_space space, uint64_t address, bool is_return)
{
    const struct mapping *piece = space_mapping_at(space.mappings, address - is_return);
    const struct import_mapping *mapping = piece ? piece->backing : NULL;
    struct import_file *file = mapping ? mapping->file : NULL;
    if (!file)
        return (struct capture_frame){0, address};
    if (code->segment != capture_writer_segment(writer))
        map_free(&code->defined);
    code->segment = capture_writer_segment(writer);
    if (!file->is_used)
        open_names(code, file);
    if (file->id == 0 || file->segment != code->segment)
        file->id = capture_define_file(writer, &file->definition);
    file->segment = code->segment;

    if (is_new(code, mapping, space.id))
        capture_define_mapping(writer,
                               &(struct capture_mapping){space.id, mapping->since, mapping->start,
                                                         mapping->end, mapping->offset, file->id});
    uint64_t offset = address - mapping->start + mapping->offset;
    if (is_new(code, file, offset - is_return))
        define_symbol(code, writer, mapping, offset - is_return);
    return (struct capture_frame){file->id, offset};
}

struct unwinding {
    struct import_code *code;
    const struct space *mappings;
};

static bool locate(void *context, uint64_t address, struct local_names **names, uint64_t *offset)
{
    const struct unwinding *unwinding = context;
    const struct mapping *piece = space_mapping_at(unwinding->mappings, address);
    if (!piece)
        return false;
    struct import_file *file = ((const struct import_mapping *)piece->backing)->file;
    if (file && !file->is_used)
        open_names(unwinding->code, file);
    *names = file ? file->names : NULL;
    *offset = address - piece->start + piece->offset;
    return true;
}

enum capture_stack_end import_code_unwind(struct import_code *code, struct import_space space,
                                          const struct perf_record *sample,
                                          uint64_t addresses[CAPTURE_MAX_FRAMES], uint32_t *depth)
{
    struct local_sample copy = {.architecture = code->header->architecture,
                                .is_32_bit = sample->is_32_bit,
                                .stack = sample->stack_copy.at,
                                .stack_size = sample->stack_copy.left,
                                .locate = locate,
                                .context = &(struct unwinding){code, space.mappings}};
    struct perf_cursor registers = sample->registers;
    *depth = 0;
    if (registers.left == 0)
        return STACK_WHOLE;
    for (size_t i = 0; i < COUNT_OF(copy.registers); i++)
        if (code->header->events.items[sample->event].register_set >> i & 1)
            copy.registers[i] = perf_u64(&registers);
    return local_unwind(&copy, addresses, depth);
}

void import_code_report(const struct import_code *code, const struct notes *notes)
{
    struct buffer paths = {0};
    size_t count = 0;
    bool has_kernel = false;
    VECTOR_EACH(each, &code->files) {
        const struct import_file *file = *each;
        has_kernel |= file->is_used && file->definition.kind == FILE_KERNEL;
        if (file->is_used && file->definition.kind == FILE_USER && !file->names &&
            count++ < MOST_FILES_NAMED)
            buffer_printf(&paths, "%s%s", count > 1 ? ", " : "", file->definition.path);
    }
    if (count > MOST_FILES_NAMED)
        buffer_printf(&paths, " and %zu more", count - MOST_FILES_NAMED);
    if (count > 0)
        note(notes, "no function names for %s: this machine lacks that build; try --root",
             buffer_text(&paths));
    if (has_kernel && !code->kernel_names)
        note(notes, "no function names for the kernel: give its symbols with --kallsyms");
    buffer_free(&paths);
}

void import_code_free(struct import_code *code)
{
    VECTOR_EACH(file, &code->files)
        local_names_close((*file)->names);
    local_names_close(code->kernel_names);
    VECTOR_FREE(&code->files);
    interner_free(&code->keys);
    space_free(&code->kernel);
    map_free(&code->defined);
    arena_free(&code->arena);
}
