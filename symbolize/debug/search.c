#include "symbolize/debug/search.h"

#include <limits.h>
#include <lzma.h>
#include <stdio.h>
#include <string.h>

#include "symbolize/root.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

/* A debug link is looked for at PREFIX + the binary's directory + INFIX + the link's name. */
static const struct {
    const char *prefix, *infix;
} link_places[] = {{"", "/"}, {"", "/.debug/"}, {SYSTEM_DEBUG_DIRECTORY, "/"}};

struct debug_link {
    const char *name;
    uint32_t checksum;
};

static struct elf_file *open_elf(int root, const char *path)
{
    struct error ignored;
    int fd = root_open_file(root, path);
    return fd < 0 ? NULL : elf_file_open(fd, &ignored);
}

struct elf_file *debug_open_matching(int root, const char *path, const struct build_id *id)
{
    struct elf_file *file = id->size > 0 ? open_elf(root, path) : NULL;
    if (file && build_id_equal(elf_file_build_id(file), id))
        return file;
    elf_file_close(file);
    return NULL;
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
    uint8_t block[16384];
    uint32_t checksum = 0;
    if (elf_file_size(file) > ELF_MAX_READ)
        return false;
    for (uint64_t at = 0, size = elf_file_size(file); at < size; at += sizeof block) {
        size_t step = (size_t)MIN_OF(size - at, sizeof block);
        if (!elf_file_read(file, at, block, step))
            return false;
        checksum = lzma_crc32(block, step, checksum);
    }
    return checksum == wanted;
}

/* The section holds a file name, padding to four bytes, and the CRC-32 of the debug file. */
static bool read_link(const struct elf_file *binary, struct debug_link *link)
{
    size_t size;
    link->name = elf_file_section_bytes(binary, ".gnu_debuglink", &size);
    if (!link->name)
        return false;
    size_t checksum_at = ROUND_UP(strnlen(link->name, size) + 1, 4);
    if (checksum_at + sizeof link->checksum > size)
        return false;
    memcpy(&link->checksum, link->name + checksum_at, sizeof link->checksum);
    return !strchr(link->name, '/');
}

/* A link may name the stripped binary itself, which has the right build ID and nothing to add. */
static bool answers_link(const struct elf_file *file, const struct elf_file *binary,
                         const struct debug_link *link)
{
    struct elf_section symbols;
    const struct build_id *id = elf_file_build_id(binary);
    return elf_file_find_section(file, ".symtab", &symbols) &&
           build_id_equal(elf_file_build_id(file), id) &&
           (id->size > 0 || has_checksum(file, link->checksum));
}

static struct elf_file *follow_link(const struct elf_file *binary, int root, const char *path)
{
    struct debug_link link;
    const char *slash = strrchr(path, '/');
    if (!slash || !read_link(binary, &link))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(link_places); i++) {
        char place[PATH_MAX];
        snprintf(place, sizeof place, "%s%.*s%s%s", link_places[i].prefix, (int)(slash - path),
                 path, link_places[i].infix, link.name);
        struct elf_file *file = open_elf(root, place);
        if (file && answers_link(file, binary, &link))
            return file;
        elf_file_close(file);
    }
    return NULL;
}

struct elf_file *debug_search_system(const struct elf_file *binary, int root, const char *path)
{
    const struct build_id *id = elf_file_build_id(binary);
    struct build_id_text hex = build_id_hex(id);
    char place[PATH_MAX];
    snprintf(place, sizeof place, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", hex.text,
             hex.text + 2);
    struct elf_file *file = debug_open_matching(root, place, id);
    return file ? file : follow_link(binary, root, path);
}
