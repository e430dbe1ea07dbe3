/*
 * Linkers give no symbols to the stubs of the procedure linkage table, and lay them out in several
 * ways. All of them jump through a slot that a relocation names, so each stub is read to find it.
 */
#include <gelf.h>
#include <limits.h>
#include <string.h>

#include "base/map.h"
#include "symbolize/elf/symbols.h"

enum {
    JUMP_SIZE = 6, /* jmp *offset(%rip) */
};

static const struct stub_section {
    const char *name;
    size_t stub_size; /* where the section's header gives none */
} stub_sections[] = {{".plt", 16}, {".plt.sec", 16}, {".plt.got", 8}};

static const char *const relocation_sections[] = {".rela.plt", ".rela.dyn"};

static Elf_Scn *find(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    struct elf_section section;
    if (!elf_file_find_section(file, name, &section))
        return NULL;
    Elf_Scn *found = elf_getscn(elf_file_handle(file), section.index);
    return gelf_getshdr(found, header) ? found : NULL;
}

/* Fills `slots` with the name that each slot's address is bound to. */
static bool name_slots(const struct elf_file *file, const char *section_name, struct map *slots)
{
    Elf *elf = elf_file_handle(file);
    GElf_Shdr header, symbols_header;
    Elf_Scn *section = find(file, section_name, &header);
    Elf_Scn *symbols_section = section ? elf_getscn(elf, header.sh_link) : NULL;
    if (!symbols_section || !gelf_getshdr(symbols_section, &symbols_header))
        return true;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Data *symbols = elf_getdata(symbols_section, NULL);
    GElf_Rela relocation;
    for (int i = 0; i < INT_MAX && gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t type = GELF_R_TYPE(relocation.r_info);
        GElf_Sym symbol;
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        struct map_entry *entry = map_insert(slots, relocation.r_offset);
        if (!entry)
            return false;
        entry->pointer = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
    }
    return true;
}

/* The jump may follow an endbr64 and carry a bnd prefix. */
static const char *target_of(const uint8_t *stub, size_t size, uint64_t address,
                             const struct map *slots)
{
    size_t at = size >= 4 && memcmp(stub, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    at += at < size && stub[at] == 0xf2;
    if (size - at < JUMP_SIZE || stub[at] != 0xff || stub[at + 1] != 0x25)
        return NULL;
    int32_t distance;
    memcpy(&distance, stub + at + 2, sizeof distance);
    const struct map_entry *slot = map_find(slots, address + at + JUMP_SIZE + (uint64_t)distance);
    return slot ? slot->pointer : NULL;
}

static bool add_section(const struct elf_file *file, const struct stub_section *kind,
                        const struct map *slots, struct symbol_table *table)
{
    GElf_Shdr header;
    size_t size;
    const uint8_t *code = elf_file_section_bytes(file, kind->name, &size);
    if (!code || !find(file, kind->name, &header))
        return true;
    size_t step = header.sh_entsize == 16 ? 16 : kind->stub_size;
    for (size_t at = 0; at + step <= size; at += step) {
        const char *target = target_of(code + at, step, header.sh_addr + at, slots);
        if (!target || !*target)
            continue;
        struct symbol stub = {.start = header.sh_addr + at,
                              .size = step,
                              .name = target,
                              .name_length = (uint32_t)strnlen(target, ELF_MAX_NAME),
                              .is_stub = true};
        if (!symbol_table_add(table, &stub))
            return false;
    }
    return true;
}

bool elf_add_stubs(const struct elf_file *file, struct symbol_table *table)
{
    if (elf_file_machine(file) != EM_X86_64)
        return true;
    struct map slots = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(relocation_sections); i++)
        ok = name_slots(file, relocation_sections[i], &slots);
    for (size_t i = 0; ok && i < COUNT_OF(stub_sections); i++)
        ok = add_section(file, &stub_sections[i], &slots, table);
    map_free(&slots);
    return ok;
}
