/*
 * The table has a section of its own, unless a C linker has merged it into the data that is
 * relocated. The runtime reaches it through a struct moduledata, which stripping leaves nameless,
 * but which is the only data that starts with the addresses of the table and of its names.
 */
#include "symbolize/go/module.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_WORD = 22,
    MODULE_WORDS = 41,
    MAX_DATA_SIZE = 256 << 20,
};

static const struct go_release releases[] = {
    {0xfffffff0, 40, 20, 12, 16, 38}, /* 1.18 and 1.19 */
    {0xfffffff1, 44, 16, 4, 8, 40},   /* from 1.20 */
};

static const char *const table_sections[] = {".gopclntab", ".data.rel.ro.gopclntab",
                                             ".data.rel.ro"};
static const char *const module_sections[] = {".go.module", ".noptrdata"};
static const char *const relocation_sections[] = {".rela", ".rela.dyn"};

static uint64_t word_at(const struct go_module *module, const uint8_t *bytes, size_t index)
{
    uint64_t word = 0;
    memcpy(&word, bytes + index * module->word_size, module->word_size);
    return word;
}

uint64_t go_header_word(const struct go_module *module, enum go_header_word word)
{
    return word_at(module, module->table + 8, word);
}

/* The magic number is followed by two zeros, the size of an instruction and that of a word. */
static const struct go_release *release_of(const uint8_t *header, size_t word_size)
{
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (memcmp(header, &releases[i].magic, 4) == 0 && !header[4] && !header[5] &&
            (header[6] == 1 || header[6] == 2 || header[6] == 4) && header[7] == word_size)
            return &releases[i];
    return NULL;
}

static bool find_table(const struct elf_file *file, const char *name, struct go_module *module,
                       uint64_t *address)
{
    struct elf_section section;
    size_t size, header_size = 8 + GO_HEADER_WORDS * module->word_size;
    const uint8_t *bytes = elf_file_section_bytes(file, name, &size);
    if (!bytes || !elf_file_find_section(file, name, &section))
        return false;
    for (size_t at = 0; at + header_size <= size; at += module->word_size) {
        module->release = release_of(bytes + at, module->word_size);
        module->table = bytes + at;
        module->size = size - at;
        *address = section.address + at;
        if (module->release)
            return true;
    }
    return false;
}

/* Some linkers leave a pointer 0 in the file, and give its value only in its relocation. */
static void relocate(const struct elf_file *file, const char *name, const struct elf_section *data,
                     uint8_t *bytes)
{
    struct elf_section section;
    if (elf_file_is_32_bit(file) || !elf_file_find_section(file, name, &section))
        return;
    Elf_Data *relocations = elf_getdata(elf_getscn(elf_file_handle(file), section.index), NULL);
    GElf_Rela relocation;
    for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t at = relocation.r_offset - data->address;
        if (GELF_R_SYM(relocation.r_info) == 0 && at < data->size && data->size - at >= 8)
            memcpy(bytes + at, &relocation.r_addend, 8);
    }
}

static bool search_data(const uint8_t *bytes, size_t size, uint64_t table, struct go_module *module)
{
    uint64_t names = table + go_header_word(module, GO_NAMES_AT);
    for (size_t i = 0; i + MODULE_WORDS <= size / module->word_size; i++) {
        if (word_at(module, bytes, i) != table || word_at(module, bytes, i + 1) != names)
            continue;
        module->text = word_at(module, bytes, i + TEXT_WORD);
        module->extras = word_at(module, bytes, i + module->release->extras_word);
        return true;
    }
    return false;
}

static bool find_addresses(const struct elf_file *file, const char *name, uint64_t table,
                           struct go_module *module)
{
    struct elf_section data;
    uint64_t offset;
    if (!elf_file_find_section(file, name, &data) ||
        data.size > MIN_OF(elf_file_size(file), (uint64_t)MAX_DATA_SIZE) ||
        !elf_file_offset_of(file, data.address, &offset))
        return false;
    uint8_t *bytes = malloc(data.size + 1);
    bool ok = bytes && elf_file_read(file, offset, bytes, data.size);
    for (size_t i = 0; ok && i < COUNT_OF(relocation_sections); i++)
        relocate(file, relocation_sections[i], &data, bytes);
    ok = ok && search_data(bytes, data.size, table, module);
    free(bytes);
    return ok;
}

bool go_is_program(const struct elf_file *file)
{
    return elf_file_find_section(file, ".go.buildinfo", &(struct elf_section){0});
}

bool go_module_find(const struct elf_file *file, struct go_module *module)
{
    *module = (struct go_module){.word_size = elf_file_is_32_bit(file) ? 4 : 8};
    if (!go_is_program(file))
        return false;
    uint64_t table = 0;
    bool has_table = false;
    for (size_t i = 0; !has_table && i < COUNT_OF(table_sections); i++)
        has_table = find_table(file, table_sections[i], module, &table);
    for (size_t i = 0; has_table && i < COUNT_OF(module_sections); i++)
        if (find_addresses(file, module_sections[i], table, module))
            return true;
    return false;
}
