/*
 * Not every compiler writes .debug_aranges, and one unit may hold a whole program. So units are
 * indexed by address here, and each unit's functions when it is first asked about.
 */
#include "symbolize/debug/source.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "base/map.h"
#include "base/vector.h"

enum {
    MAX_NESTING = 256,
    MAX_RANGES = 1 << 22, /* of one coverage; many entries may share one long list */
};

struct covered {
    uint64_t start, end;
    Dwarf_Die entry;
};

struct coverage {
    VECTOR(struct covered) ranges;
    size_t tried;
};

struct source_index {
    Dwarf *dwarf;
    bool has_units;
    struct coverage units;
    struct map functions; /* from a unit's offset to a struct coverage */
};

struct source_index *source_index_open(const struct elf_file *file)
{
    struct source_index *index = calloc(1, sizeof *index);
    if (index)
        index->dwarf = dwarf_begin_elf(elf_file_handle(file), DWARF_C_READ, NULL);
    if (index && index->dwarf)
        return index;
    free(index);
    return NULL;
}

void source_index_close(struct source_index *index)
{
    if (!index)
        return;
    for (struct map_entry *entry = NULL; (entry = map_next(&index->functions, entry));) {
        struct coverage *functions = entry->pointer;
        if (functions)
            VECTOR_FREE(&functions->ranges);
        free(functions);
    }
    map_free(&index->functions);
    VECTOR_FREE(&index->units.ranges);
    dwarf_end(index->dwarf);
    free(index);
}

struct build_id source_index_supplement(const struct source_index *index)
{
    const char *name;
    const void *bytes = NULL;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(index->dwarf, &name, &bytes);
    return build_id_from(bytes, size > 0 ? (size_t)size : 0);
}

void source_index_use_supplement(struct source_index *index, const struct source_index *supplement)
{
    dwarf_setalt(index->dwarf, supplement->dwarf);
}

/* Code that the linker threw away is left at address 0. */
static void cover(struct coverage *coverage, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t at = 0;
    for (; coverage->tried < MAX_RANGES && (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;
         coverage->tried++)
        if (start != 0 && start < end &&
            !VECTOR_PUSH(&coverage->ranges, (struct covered){start, end, *entry}))
            return;
}

static int by_start(const void *left, const void *right)
{
    return COMPARE(((const struct covered *)left)->start, ((const struct covered *)right)->start);
}

static int compare_with_range(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct covered *range = item;
    return address < range->start ? -1 : address >= range->end;
}

static Dwarf_Die *entry_at(const struct coverage *coverage, uint64_t address)
{
    if (!coverage || coverage->ranges.count == 0)
        return NULL;
    struct covered *found = bsearch(&address, coverage->ranges.items, coverage->ranges.count,
                                    sizeof *found, compare_with_range);
    return found ? &found->entry : NULL;
}

static Dwarf_Die *unit_at(struct source_index *index, uint64_t address)
{
    if (!index->has_units) {
        Dwarf_Die root;
        uint8_t type;
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(index->dwarf, unit, &unit, NULL, &type, &root, NULL) == 0;)
            if (type == DW_UT_compile || type == DW_UT_skeleton)
                cover(&index->units, &root);
        VECTOR_SORT(&index->units.ranges, by_start);
        index->has_units = true;
    }
    return entry_at(&index->units, address);
}

/* Functions sit inside namespaces, classes and other functions. */
static void cover_functions(struct coverage *functions, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die child;
    if (nesting == MAX_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            cover(functions, &child);
        cover_functions(functions, &child, nesting + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static Dwarf_Die *function_at(struct source_index *index, Dwarf_Die *unit, uint64_t address)
{
    struct map_entry *known = map_insert(&index->functions, dwarf_dieoffset(unit));
    if (known && !known->pointer) {
        struct coverage *functions = calloc(1, sizeof *functions);
        if (!functions)
            return NULL;
        cover_functions(functions, unit, 0);
        VECTOR_SORT(&functions->ranges, by_start);
        known->pointer = functions;
    }
    return known ? entry_at(known->pointer, address) : NULL;
}

/* Moves to the inlined call within `scope` that covers the address, through any plain blocks. */
static bool enter_inlined(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;
    for (int status = dwarf_child(scope, &child); status == 0;) {
        if (dwarf_haspc(&child, address) != 1) {
            status = dwarf_siblingof(&child, &child);
        } else if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) {
            *scope = child;
            return true;
        } else {
            Dwarf_Die block = child;
            status = dwarf_child(&block, &child);
        }
    }
    return false;
}

static const char *name_of(Dwarf_Die *function)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    for (size_t i = 0; !name && i < COUNT_OF(names); i++) {
        Dwarf_Attribute attribute;
        name = dwarf_formstring(dwarf_attr_integrate(function, names[i], &attribute));
        /* In C a linkage name is an internal alias, such as __GI_memcpy. */
        if (name && names[i] != DW_AT_name && !(name[0] == '_' && strchr("ZR", name[1])))
            name = NULL;
    }
    return name;
}

static bool read_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number) == 0;
}

static void locate_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_level *caller)
{
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (!read_number(call, DW_AT_call_file, &file) || !read_number(call, DW_AT_call_line, &line) ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    caller->path = dwarf_filesrc(files, file, NULL, NULL);
    caller->line = (uint32_t)line;
}

static void locate_instruction(Dwarf_Die *unit, uint64_t address, struct source_level *level)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return;
    level->path = dwarf_linesrc(row, NULL, NULL);
    level->line = (uint32_t)line;
}

size_t source_index_find(struct source_index *index, uint64_t address,
                         struct source_level levels[SOURCE_MAX_LEVELS])
{
    Dwarf_Die *unit = unit_at(index, address);
    if (!unit)
        return 0;
    struct source_level inward[SOURCE_MAX_LEVELS] = {0};
    size_t count = 1;
    Dwarf_Die *function = function_at(index, unit, address);
    if (function) {
        Dwarf_Die scope = *function;
        inward[0].function = name_of(&scope);
        for (; count < SOURCE_MAX_LEVELS && enter_inlined(&scope, address); count++) {
            locate_call(unit, &scope, &inward[count - 1]);
            inward[count].function = name_of(&scope);
        }
    }
    locate_instruction(unit, address, &inward[count - 1]);
    for (size_t i = 0; i < count; i++)
        levels[i] = inward[count - 1 - i];
    return count;
}
