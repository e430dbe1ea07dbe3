#include "symbolize/debug/directory.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "symbolize/debug/search.h"
#include "symbolize/root.h"

enum {
    MAX_NESTING = 64
};

/* Where packages put them. Only if these fail is the whole directory read. */
static const char *const build_id_places[] = {".build-id", "usr/lib/debug/.build-id"};

static int worth_of(const struct elf_file *file)
{
    struct elf_section section;
    return 2 * elf_file_find_section(file, ".debug_info", &section) +
           elf_file_find_section(file, ".symtab", &section);
}

static void remember(struct debug_directory *directory, const struct elf_file *file,
                     const char *path)
{
    const struct build_id *id = elf_file_build_id(file);
    if (id->size == 0 || !VECTOR_RESERVE(&directory->files, directory->files.count + 1))
        return;
    uint32_t number = interner_add(&directory->build_ids, id->bytes, id->size);
    if (number == INTERNER_NONE)
        return;
    if (number == directory->files.count)
        directory->files.items[directory->files.count++] = (struct indexed_file){NULL, -1};
    int worth = worth_of(file);
    if (worth > directory->files.items[number].worth)
        directory->files.items[number] =
            (struct indexed_file){arena_string(&directory->build_ids.arena, path), worth};
}

static void index_file(struct debug_directory *directory, const char *path)
{
    struct error ignored;
    int fd = root_open_file(OWN_ROOT, path);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, &ignored);
    if (file)
        remember(directory, file, path);
    elf_file_close(file);
}

/* Links to files are followed, and links to directories are not, so there are no cycles. */
static void index_tree(struct debug_directory *directory, const char *path, int nesting)
{
    DIR *listing = nesting < MAX_NESTING ? opendir(path) : NULL;
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char child[PATH_MAX];
        struct stat status;
        snprintf(child, sizeof child, "%s/%s", path, entry->d_name);
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            lstat(child, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode))
            index_tree(directory, child, nesting + 1);
        else
            index_file(directory, child);
    }
    closedir(listing);
}

struct elf_file *debug_directory_find(struct debug_directory *directory, const struct build_id *id)
{
    struct build_id_text hex = build_id_hex(id);
    for (size_t i = 0; i < COUNT_OF(build_id_places); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%.2s/%s.debug", directory->path, build_id_places[i],
                 hex.text, hex.text + 2);
        struct elf_file *file = debug_open_matching(OWN_ROOT, path, id);
        if (file)
            return file;
    }
    if (!directory->is_indexed)
        index_tree(directory, directory->path, 0);
    directory->is_indexed = true;
    uint32_t number = interner_find(&directory->build_ids, id->bytes, id->size);
    const char *path = number == INTERNER_NONE ? NULL : directory->files.items[number].path;
    return path ? debug_open_matching(OWN_ROOT, path, id) : NULL;
}

void debug_directory_free(struct debug_directory *directory)
{
    interner_free(&directory->build_ids);
    VECTOR_FREE(&directory->files);
}
