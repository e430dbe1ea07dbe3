#include "symbolize/elf/symbols.h"

#include <gelf.h>
#include <limits.h>
#include <string.h>

enum {
    VERSION_IS_HIDDEN = 0x8000
};

struct symbol_section {
    Elf *elf;
    Elf_Data *symbols;
    Elf_Data *versions; /* NULL without */
    size_t strings;
};

static Elf_Data *find_versions(Elf *elf, size_t symbols_index)
{
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
        GElf_Shdr header;
        if (gelf_getshdr(at, &header) && header.sh_type == SHT_GNU_versym &&
            header.sh_link == symbols_index)
            return elf_getdata(at, NULL);
    }
    return NULL;
}

static bool classify(const GElf_Sym *raw, const GElf_Shdr *home, struct elf_symbol *symbol)
{
    switch (GELF_ST_TYPE(raw->st_info)) {
    case STT_FUNC:
        symbol->kind = ELF_SYMBOL_FUNCTION;
        return true;
    case STT_GNU_IFUNC:
        symbol->kind = ELF_SYMBOL_INDIRECT;
        return true;
    case STT_OBJECT:
        symbol->kind = ELF_SYMBOL_OBJECT;
        return true;
    case STT_NOTYPE:
        /* "$x" and ".L1" are the assembler's own marks. */
        symbol->kind = home->sh_flags & SHF_EXECINSTR ? ELF_SYMBOL_LABEL : ELF_SYMBOL_OBJECT;
        return symbol->name[0] != '$' && symbol->name[0] != '.';
    default:
        return false;
    }
}

static bool is_old_version(const struct symbol_section *section, int index, const char *suffix)
{
    GElf_Versym version;
    if (section->versions && gelf_getversym(section->versions, index, &version))
        return version & VERSION_IS_HIDDEN;
    return suffix[0] == '@' && suffix[1] != '@';
}

static bool describe(const struct symbol_section *section, int index, const GElf_Sym *raw,
                     struct elf_symbol *symbol)
{
    GElf_Shdr home;
    if (raw->st_shndx == SHN_UNDEF || raw->st_shndx >= SHN_LORESERVE ||
        !gelf_getshdr(elf_getscn(section->elf, raw->st_shndx), &home))
        return false;
    const char *name = elf_strptr(section->elf, section->strings, raw->st_name);
    size_t length = name ? strnlen(name, ELF_MAX_NAME) : 0;
    const char *version = name ? memchr(name, '@', length) : NULL;
    length = version ? (size_t)(version - name) : length;
    if (length == 0)
        return false;
    *symbol = (struct elf_symbol){
        .name = name,
        .name_length = length,
        .address = raw->st_value,
        .size = raw->st_size,
        .section_end = home.sh_addr + home.sh_size,
        .is_local = GELF_ST_BIND(raw->st_info) == STB_LOCAL,
        .is_old_version = is_old_version(section, index, name + length),
    };
    return classify(raw, &home, symbol);
}

static bool visit_section(const struct symbol_section *section, elf_symbol_visitor *visit,
                          void *context)
{
    GElf_Sym raw;
    for (int i = 0; i < INT_MAX && gelf_getsym(section->symbols, i, &raw); i++) {
        struct elf_symbol symbol;
        if (describe(section, i, &raw, &symbol) && !visit(context, &symbol))
            return false;
    }
    return true;
}

/* A sound file has one table of each type, and a bad one must not make us read thousands. */
static bool visit_table(Elf *elf, uint32_t type, elf_symbol_visitor *visit, void *context)
{
    for (Elf_Scn *at = NULL; (at = elf_nextscn(elf, at));) {
        GElf_Shdr header;
        if (!gelf_getshdr(at, &header) || header.sh_type != type)
            continue;
        struct symbol_section section = {elf, elf_getdata(at, NULL),
                                         find_versions(elf, elf_ndxscn(at)), header.sh_link};
        return !section.symbols || visit_section(&section, visit, context);
    }
    return true;
}

bool elf_each_symbol(const struct elf_file *file, elf_symbol_visitor *visit, void *context)
{
    Elf *elf = elf_file_handle(file);
    return visit_table(elf, SHT_DYNSYM, visit, context) &&
           visit_table(elf, SHT_SYMTAB, visit, context);
}

/* Of malloc, __libc_malloc and __GI___libc_malloc, people know the first; of free and cfree too. */
static uint16_t obscurity_of(const struct elf_symbol *symbol)
{
    int underscores = 0;
    while (underscores < 15 && symbol->name[underscores] == '_' && symbol->name[1] != 'Z')
        underscores++;
    return (uint16_t)((symbol->kind != ELF_SYMBOL_FUNCTION) << 8 | underscores << 2 |
                      symbol->is_old_version << 1 | symbol->is_local);
}

bool elf_add_function(void *table, const struct elf_symbol *symbol)
{
    bool is_sized = symbol->size > 0;
    if (symbol->kind == ELF_SYMBOL_OBJECT || symbol->address >= symbol->section_end)
        return true;
    struct symbol entry = {
        .start = symbol->address,
        .size = is_sized ? symbol->size : symbol->section_end - symbol->address,
        .name = symbol->name,
        .name_length = (uint32_t)symbol->name_length,
        .obscurity = obscurity_of(symbol),
        .is_open_ended = !is_sized,
    };
    return symbol_table_add(table, &entry);
}
