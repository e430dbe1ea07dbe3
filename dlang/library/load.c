#include "dlang/library/load.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "dlang/syntax/syntax.h"
#include "dlang_library.h"

static const struct d_location nowhere;

bool d_keep_source(struct d_compiler *compiler, struct d_text *text, const char *bytes, size_t size)
{
    const char *name = *text->name ? text->name : "the program";
    if (size > D_MAX_SOURCE_SIZE)
        return d_refuse(compiler, nowhere, "D_SOURCE_SIZE", "%s is larger than %d bytes", name,
                        D_MAX_SOURCE_SIZE);
    if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return d_refuse(compiler, nowhere, "D_SYNTAX", "%s is UTF-16; save it as UTF-8", name);
    if (size > 0 && memchr(bytes, '\0', size))
        return d_refuse(compiler, nowhere, "D_SYNTAX", "%s is not text: it holds a NUL byte", name);
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    text->text = d_keep(compiler, mark ? bytes + mark : bytes, size - mark);
    text->size = (uint32_t)(size - mark);
    return text->text != NULL;
}

bool d_library_load_standard(struct d_compiler *compiler)
{
    compiler->in_standard_library = true;
    /* The first holds the integer types, which the builtins' signatures need. */
    size_t count =
        compiler->program.options.values[D_OPTION_NOLIBS] ? 1 : COUNT_OF(standard_library);
    for (size_t i = 0; i < count && d_parse_text(compiler, &standard_library[i]);)
        i++;
    compiler->in_standard_library = false;
    return !compiler->failed;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A library joins the list when it is complete, so the list can be read again in its order. */
static bool load_file(struct d_compiler *compiler, const char *path, struct d_location where)
{
    struct d_name *name = path ? d_name_for(compiler, base_name(path)) : NULL;
    struct d_text *text = D_NEW(compiler, struct d_text);
    if (!name || !text || name->is_library_loaded)
        return name && text;
    name->is_library_loaded = true;
    *text = (struct d_text){.flag = 'L', .name = path};
    struct buffer contents = {0};
    struct error cause;
    if (file_read(path, D_MAX_SOURCE_SIZE, &contents, &cause))
        d_keep_source(compiler, text, contents.data, contents.size);
    else
        d_report_cause(compiler, where, "D_PRAGMA_DEPEND", &cause);
    buffer_free(&contents);
    compiler->steps_left += 2 * (uint64_t)text->size;
    if (!d_enter(compiler, where))
        return false;
    d_parse_text(compiler, text);
    d_leave(compiler);
    return !compiler->failed && D_PUSH(compiler, &compiler->libraries, text);
}

static bool is_standard(const char *name)
{
    static const char *const folded_in[] = {"procfs.d", "regs.d", "sched.d", "unistd.d",
                                            "ip.d",     "tcp.d",  "udp.d"};
    for (size_t i = 0; i < COUNT_OF(standard_library); i++) {
        if (strcmp(standard_library[i].name, name) == 0)
            return true;
    }
    for (size_t i = 0; i < COUNT_OF(folded_in); i++) {
        if (strcmp(folded_in[i], name) == 0)
            return true;
    }
    return false;
}

/* The libraries of a capture come as sources, already in order. */
bool d_library_require(struct d_compiler *compiler, struct d_location name)
{
    const char *file = d_print(compiler, "%.*s", (int)name.length, name.text->text + name.offset);
    if (!file || compiler->request->is_untrusted)
        return file != NULL;
    for (size_t i = 0; i < compiler->library_directories.count; i++) {
        const char *path = d_print(compiler, "%s/%s", compiler->library_directories.items[i], file);
        if (!path || access(path, F_OK) == 0)
            return load_file(compiler, path, name);
    }
    return is_standard(file) ||
           compiler->program.sources[compiler->program.source_count].flag == 'L' ||
           d_refuse(compiler, name, "D_PRAGMA_DEPEND", "no -L directory holds the library %s",
                    file);
}

static int is_library_file(const struct dirent *entry)
{
    size_t size = strlen(entry->d_name);
    return size > 2 && entry->d_name[0] != '.' && strcmp(entry->d_name + size - 2, ".d") == 0;
}

static bool load_directory(struct d_compiler *compiler, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, is_library_file, alphasort);
    if (count < 0)
        return d_refuse(compiler, nowhere, "D_PRAGMA_DEPEND",
                        "cannot read the library directory %s: %s", directory, strerror(errno));
    for (int i = 0; i < count; i++) {
        if (!compiler->failed)
            load_file(compiler, d_print(compiler, "%s/%s", directory, entries[i]->d_name), nowhere);
        free(entries[i]);
    }
    free(entries);
    return !compiler->failed;
}

bool d_library_load_directories(struct d_compiler *compiler)
{
    for (size_t i = 0; i < compiler->library_directories.count && !compiler->request->is_untrusted;
         i++) {
        if (!load_directory(compiler, compiler->library_directories.items[i]))
            return false;
    }
    return true;
}
