#include "symbolize/debug/library.h"

#include <errno.h>
#include <pthread.h>
#include <sys/stat.h>

#include "symbolize/binary.h"
#include "symbolize/debug/directory.h"
#include "symbolize/debug/perf_maps.h"
#include "symbolize/debug/server.h"
#include "symbolize/debug/source.h"
#include "symbolize/demangle.h"

struct debug_file {
    struct binary *binary;       /* NULL if none was found */
    struct source_index *source; /* NULL without DWARF */
};

struct debug_library {
    pthread_mutex_t lock;
    struct notes notes;
    VECTOR(struct debug_directory) directories;
    struct debug_server *server; /* may be NULL */
    struct given_maps perf_maps;
    struct interner build_ids;
    VECTOR(struct debug_file) files; /* by the number of the build ID */
    bool was_asked, has_matched;
    struct buffer name;
};

static bool add_directory(struct debug_library *library, const char *path, struct error *error)
{
    struct stat status;
    int code = stat(path, &status) != 0 ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    if (code != 0)
        return error_system(error, code, "cannot look for debug files in %s", path);
    return VECTOR_PUSH(&library->directories, (struct debug_directory){.path = path}) ||
           error_no_memory(error);
}

static bool add_sources(struct debug_library *library, const struct debug_sources *sources,
                        struct error *error)
{
    for (size_t i = 0; i < sources->directories.count; i++)
        if (!add_directory(library, sources->directories.items[i], error))
            return false;
    for (size_t i = 0; i < sources->perf_maps.count; i++)
        if (!given_maps_add(&library->perf_maps, sources->perf_maps.items[i], error))
            return false;
    if (sources->servers)
        library->server = debug_server_open(sources->servers, &library->notes, error);
    return !sources->servers || library->server;
}

struct debug_library *debug_library_open(const struct debug_sources *sources,
                                         const struct notes *notes, struct error *error)
{
    struct debug_library *library = malloc(sizeof *library);
    if (!library) {
        error_begin_no_memory(error);
        return NULL;
    }
    *library = (struct debug_library){.lock = PTHREAD_MUTEX_INITIALIZER, .notes = *notes};
    if (add_sources(library, sources, error))
        return library;
    debug_library_close(library);
    return NULL;
}

void debug_library_close(struct debug_library *library)
{
    if (!library)
        return;
    if (library->was_asked && !library->has_matched)
        note(&library->notes, "no debug file has the build ID of any file in these stacks");
    VECTOR_EACH(file, &library->files)
        source_index_close(file->source);
    VECTOR_EACH(file, &library->files)
        binary_close(file->binary);
    VECTOR_EACH(directory, &library->directories)
        debug_directory_free(directory);
    VECTOR_FREE(&library->files);
    VECTOR_FREE(&library->directories);
    given_maps_free(&library->perf_maps, &library->notes);
    debug_server_close(library->server);
    interner_free(&library->build_ids);
    buffer_free(&library->name);
    free(library);
}

static struct debug_file load(struct debug_library *library, const struct build_id *id)
{
    struct elf_file *file = NULL;
    for (size_t i = 0; !file && i < library->directories.count; i++)
        file = debug_directory_find(&library->directories.items[i], id);
    if (!file && library->server)
        file = debug_server_find(library->server, id);
    struct binary *binary = binary_open(file);
    return (struct debug_file){binary, binary ? source_index_open(binary_file(binary)) : NULL};
}

static struct debug_file find(struct debug_library *library, const struct build_id *id,
                              bool *is_new)
{
    *is_new = false;
    if (id->size == 0 || !VECTOR_RESERVE(&library->files, library->files.count + 1))
        return (struct debug_file){0};
    uint32_t number = interner_add(&library->build_ids, id->bytes, id->size);
    *is_new = number == library->files.count;
    if (*is_new)
        library->files.items[library->files.count++] = load(library, id);
    return number == INTERNER_NONE ? (struct debug_file){0} : library->files.items[number];
}

static struct debug_file find_with_supplement(struct debug_library *library,
                                              const struct build_id *id)
{
    bool is_new;
    struct debug_file file = find(library, id, &is_new);
    if (is_new && file.source) {
        struct build_id wanted = source_index_supplement(file.source);
        struct debug_file supplement = find(library, &wanted, &is_new);
        if (supplement.source && supplement.source != file.source)
            source_index_use_supplement(file.source, supplement.source);
    }
    return file;
}

/*
 * If the recorder could not read the file, its offsets have to be inferred: linkers put each
 * segment at the first offset after the last one that agrees with its address within a page.
 */
static bool infer_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    size_t count;
    const struct elf_segment *segments = elf_file_segments(file, &count);
    uint64_t end = 0;
    for (const struct elf_segment *segment = segments; count > 0; segment++, count--) {
        uint64_t start = end + (segment->address - end) % MAX_OF(segment->alignment, UINT64_C(1));
        if (segment->executable && segment->file_size == segment->memory_size)
            start = segment->offset;
        if (segment->executable && offset - start < segment->memory_size) {
            *address = offset - start + segment->address;
            return true;
        }
        end = start + segment->memory_size;
    }
    return false;
}

static bool address_of(const struct capture_file *recorded, const struct elf_file *debug,
                       uint64_t offset, uint64_t *address)
{
    for (uint32_t i = 0; i < recorded->code_count; i++) {
        const struct capture_code *code = &recorded->code[i];
        if (offset - code->offset < code->size) {
            *address = offset - code->offset + code->address;
            return true;
        }
    }
    return recorded->code_count == 0 && infer_address(debug, offset, address);
}

static const char *base_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : path ? path : "";
}

static void describe(struct debug_library *library, struct debug_file file, uint64_t offset,
                     uint64_t address, void (*visit)(void *, const struct debug_frame *),
                     void *context)
{
    const struct symbol *symbol = binary_function_at(file.binary, address);
    struct source_level levels[SOURCE_MAX_LEVELS] = {0};
    size_t count = file.source ? source_index_find(file.source, address, levels) : 0;
    count = MAX_OF(count, (size_t)(symbol != NULL));
    for (size_t i = 0; i < count; i++) {
        struct debug_frame frame = {.source = base_name(levels[i].path),
                                    .line = levels[i].line,
                                    .start = symbol ? offset - (address - symbol->start) : 0,
                                    .is_inlined = i + 1 < count};
        library->name.size = 0;
        if (frame.is_inlined && levels[i].function)
            demangle(levels[i].function, strlen(levels[i].function), &library->name);
        else if (!frame.is_inlined && symbol)
            symbol_add_name(symbol, &library->name);
        frame.function = buffer_text(&library->name);
        visit(context, &frame);
    }
}

static void describe_generated(struct debug_library *library, const char *path, uint64_t address,
                               void (*visit)(void *, const struct debug_frame *), void *context)
{
    struct symbol symbol;
    pthread_mutex_lock(&library->lock);
    if (given_maps_find(&library->perf_maps, path, address, &symbol)) {
        library->name.size = 0;
        symbol_add_name(&symbol, &library->name);
        visit(context,
              &(struct debug_frame){buffer_text(&library->name), "", .start = symbol.start});
    }
    pthread_mutex_unlock(&library->lock);
}

void debug_library_describe(struct debug_library *library, const struct capture_file *file,
                            uint64_t offset,
                            void (*visit)(void *context, const struct debug_frame *frame),
                            void *context)
{
    if (file->kind == FILE_JIT)
        describe_generated(library, file->path, offset, visit, context);
    if (file->kind != FILE_USER || (library->directories.count == 0 && !library->server))
        return;
    struct build_id id = build_id_from(file->build_id, file->build_id_size);
    pthread_mutex_lock(&library->lock);
    struct debug_file debug = find_with_supplement(library, &id);
    library->was_asked = true;
    library->has_matched |= debug.binary != NULL;
    uint64_t address = 0;
    if (debug.binary && address_of(file, binary_file(debug.binary), offset, &address))
        describe(library, debug, offset, address, visit, context);
    pthread_mutex_unlock(&library->lock);
}
