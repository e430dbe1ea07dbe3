/* It searches as ld.so(8) does. What it gets wrong is put right when the program maps its files. */
#include "symbolize/probes/loader.h"

#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/interner.h"
#include "symbolize/elf/file.h"
#include "symbolize/root.h"

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

/* Libraries for another machine are passed over, so one list serves every kind of program. */
static const char usual_directories[] =
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib/i386-linux-gnu:/usr/lib/i386-linux-gnu:"
    "/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:"
    "/lib/arm-linux-gnueabihf:/usr/lib/arm-linux-gnueabihf:"
    "/lib64:/usr/lib64:/lib32:/usr/lib32:/lib:/usr/local/lib:/usr/lib";

enum {
    MOST_FILES = 4096,
    MOST_INTERPRETERS = 4,
    MOST_CACHE_SIZE = 64 << 20,
    CACHE_HEADER_SIZE = 48,
    CACHE_ENTRY_SIZE = 24,
    FIRST_LINE_SIZE = 256,
};

struct loading {
    struct interner paths, names; /* the files found so far, and the names that were asked for */
    struct buffer cache;
    struct buffer inherited; /* the program's DT_RPATH, which holds for its libraries too */
    uint32_t kind;           /* the program's */
    bool is_out_of_memory;
};

static const char *cache_string(const char *cache, size_t size, const char *field)
{
    uint32_t offset;
    memcpy(&offset, field, sizeof offset);
    return offset < size && memchr(cache + offset, '\0', size - offset) ? cache + offset : NULL;
}

/* An entry is flags, the offsets of a name and a path, and hardware that the library needs. */
const char *loader_search_cache(const char *cache, size_t size, const char *name, size_t *at)
{
    uint32_t count;
    if (size < CACHE_HEADER_SIZE || memcmp(cache, CACHE_MAGIC, strlen(CACHE_MAGIC)) != 0)
        return NULL;
    memcpy(&count, cache + strlen(CACHE_MAGIC), sizeof count);
    while (*at < MIN_OF(count, (size - CACHE_HEADER_SIZE) / CACHE_ENTRY_SIZE)) {
        const char *entry = cache + CACHE_HEADER_SIZE + CACHE_ENTRY_SIZE * (*at)++;
        const char *key = cache_string(cache, size, entry + 4);
        const char *path = cache_string(cache, size, entry + 8);
        if (key && path && strcmp(key, name) == 0)
            return path;
    }
    return NULL;
}

static struct elf_file *open_elf(const char *path)
{
    struct error ignored;
    int fd = root_open_file(OWN_ROOT, path);
    return fd < 0 ? NULL : elf_file_open(fd, &ignored);
}

/* x32 libraries are for the same machine as 64-bit ones. */
static uint32_t kind_of(const struct elf_file *file)
{
    return (uint32_t)elf_file_machine(file) << 1 | elf_file_is_32_bit(file);
}

static bool try_path(struct loading *loading, const char *path)
{
    char real[PATH_MAX];
    struct elf_file *file = realpath(path, real) ? open_elf(real) : NULL;
    if (file && loading->kind == 0)
        loading->kind = kind_of(file);
    bool fits = file && kind_of(file) == loading->kind;
    elf_file_close(file);
    if (fits && loading->paths.entries.count < MOST_FILES)
        loading->is_out_of_memory |=
            interner_add(&loading->paths, real, strlen(real)) == INTERNER_NONE;
    return fits;
}

static bool try_directories(struct loading *loading, const char *list, const char *name)
{
    for (const char *at = list; at && *at; at += *at == ':') {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(path, sizeof path, "%.*s/%s", length ? length : 1, length ? at : ".", name);
        if (try_path(loading, path))
            return true;
        at += length;
    }
    return false;
}

static bool try_cache(struct loading *loading, const char *name)
{
    size_t at = 0;
    for (const char *path;
         (path = loader_search_cache(loading->cache.data, loading->cache.size, name, &at));)
        if (try_path(loading, path))
            return true;
    return false;
}

static void find_library(struct loading *loading, const char *name, const char *early,
                         const char *late)
{
    if (interner_find(&loading->names, name, strlen(name)) != INTERNER_NONE)
        return;
    loading->is_out_of_memory |= interner_add(&loading->names, name, strlen(name)) == INTERNER_NONE;
    if (strchr(name, '/'))
        try_path(loading, name);
    else if (!try_directories(loading, early, name) &&
             !try_directories(loading, getenv("LD_LIBRARY_PATH"), name) &&
             !try_directories(loading, late, name) && !try_cache(loading, name))
        try_directories(loading, usual_directories, name);
}

/* The string of the next entry with this tag. Start `*at` at 0. */
static const char *next_dynamic(const struct elf_file *file, int64_t tag, int *at)
{
    Elf *elf = elf_file_handle(file);
    struct elf_section section;
    GElf_Shdr header;
    if (!elf_file_find_section(file, ".dynamic", &section) ||
        !gelf_getshdr(elf_getscn(elf, section.index), &header))
        return NULL;
    Elf_Data *data = elf_getdata(elf_getscn(elf, section.index), NULL);
    for (GElf_Dyn entry; data && gelf_getdyn(data, (*at)++, &entry) && entry.d_tag != DT_NULL;)
        if (entry.d_tag == tag)
            return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
    return NULL;
}

static void add_search_path(const struct elf_file *file, int64_t tag, const char *path,
                            struct buffer *list)
{
    for (const char *at = next_dynamic(file, tag, &(int){0}); at && *at && list->size < 1 << 16;) {
        size_t origin = strncmp(at, "$ORIGIN", 7) == 0 ? 7 : strncmp(at, "${ORIGIN}", 9) ? 0 : 9;
        if (origin)
            buffer_add(list, path, (size_t)(strrchr(path, '/') - path));
        else
            buffer_add_char(list, *at);
        at += origin ? origin : 1;
    }
}

static void add_needs(struct loading *loading, const struct elf_file *file, const char *path)
{
    struct buffer early = {0}, late = {0};
    add_search_path(file, DT_RUNPATH, path, &late);
    if (late.size == 0) {
        add_search_path(file, DT_RPATH, path, &early);
        if (path == loading->paths.entries.items[0].bytes)
            buffer_add(&loading->inherited, early.data, early.size);
        buffer_printf(&early, "%s%s", early.size ? ":" : "", buffer_text(&loading->inherited));
    }
    int at = 0;
    for (const char *name; (name = next_dynamic(file, DT_NEEDED, &at));)
        find_library(loading, name, buffer_text(&early), buffer_text(&late));
    loading->is_out_of_memory |= early.failed || late.failed;
    buffer_free(&early);
    buffer_free(&late);
}

static void add_interpreter(struct loading *loading, const struct elf_file *file)
{
    size_t size;
    const char *path = elf_file_section_bytes(file, ".interp", &size);
    if (!path || !memchr(path, '\0', size) || !try_path(loading, path))
        return;
    char preloads[PATH_MAX], *rest;
    snprintf(preloads, sizeof preloads, "%s", getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "");
    for (char *name = strtok_r(preloads, ": ", &rest); name; name = strtok_r(NULL, ": ", &rest))
        find_library(loading, name, "", "");
}

static bool read_first_line(const char *path, char line[FIRST_LINE_SIZE])
{
    int fd = root_open_file(OWN_ROOT, path);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, line, FIRST_LINE_SIZE - 1);
    close(fd);
    line[MAX_OF(size, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return line[0] == '#' && line[1] == '!';
}

/* "#!/usr/bin/env python3" runs env only for a moment, and then the program that it names. */
static void add_program(struct loading *loading, const char *path, int depth)
{
    char line[FIRST_LINE_SIZE], *rest;
    if (try_path(loading, path) || depth == MOST_INTERPRETERS || !read_first_line(path, line))
        return;
    const char *interpreter = strtok_r(line + 2, " \t", &rest);
    if (!interpreter)
        return;
    if (strcmp(basename(interpreter), "env") != 0) {
        add_program(loading, interpreter, depth + 1);
        return;
    }
    const char *word = strtok_r(NULL, " \t", &rest);
    while (word && (word[0] == '-' || strchr(word, '=')))
        word = strtok_r(NULL, " \t", &rest);
    if (word && !(strchr(word, '/') ? try_path(loading, word)
                                    : try_directories(loading, getenv("PATH"), word)))
        try_path(loading, interpreter);
}

bool loader_each_file(const char *program, bool (*visit)(void *context, const char *path),
                      void *context)
{
    struct loading loading = {0};
    struct error ignored;
    file_read("/etc/ld.so.cache", MOST_CACHE_SIZE, &loading.cache, &ignored);
    add_program(&loading, program, 0);
    bool ok = true;
    for (size_t i = 0; ok && i < loading.paths.entries.count; i++) {
        const char *path = loading.paths.entries.items[i].bytes;
        struct elf_file *file = open_elf(path);
        if (file && i == 0)
            add_interpreter(&loading, file);
        if (file)
            add_needs(&loading, file, path);
        elf_file_close(file);
        ok = visit(context, path);
    }
    interner_free(&loading.paths);
    interner_free(&loading.names);
    buffer_free(&loading.cache);
    buffer_free(&loading.inherited);
    return ok && !loading.is_out_of_memory;
}
