#include "symbolize/kallsyms.h"

#include "base/file.h"
#include "symbolize/text.h"

enum {
    MAX_TEXT_SIZE = 256 << 20,
    MAX_FUNCTION_SIZE = 128 << 10, /* the list has no sizes, and gaps follow some functions */
};

/* "ffffffffc0a01000 t ext4_read\t[ext4]" */
struct line {
    uint64_t address;
    struct text_cursor name;
    uint32_t module;
    bool is_code, is_local;
};

struct parser {
    struct kallsyms *symbols;
    VECTOR(struct line) lines;
    VECTOR(uint64_t) bases; /* by module */
};

static bool has_prefix(struct text_cursor name, const char *prefix)
{
    return span_size(name) >= strlen(prefix) && memcmp(name.at, prefix, strlen(prefix)) == 0;
}

/* These mark where a part of the kernel ends, or the padding before a function. */
static bool is_boundary(struct text_cursor name)
{
    static const char *const prefixes[] = {"_etext", "_einittext", "__pfx_", "__cfi_"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (has_prefix(name, prefixes[i]))
            return true;
    return false;
}

/* Leaves the module, if there is one, in `text`. */
static bool take_symbol(struct text_cursor *text, struct line *line, struct text_cursor *type)
{
    return span_take_hex(text, &line->address) && span_take_word(text, type) &&
           span_take_word(text, &line->name);
}

static bool take_line(struct parser *parser, struct text_cursor text)
{
    struct line line;
    struct text_cursor type, module;
    if (!take_symbol(&text, &line, &type) || line.address == 0)
        return true;
    line.is_code = (*type.at | 0x20) == 't' || (*type.at | 0x20) == 'w';
    line.is_code = line.is_code && !is_boundary(line.name);
    line.is_local = *type.at == 't';
    line.module = 0;
    if (span_take_word(&text, &module) && span_size(module) > 2)
        line.module = interner_add(&parser->symbols->modules, module.at + 1, span_size(module) - 2);
    return line.module != INTERNER_NONE && VECTOR_PUSH(&parser->lines, line);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(((const struct line *)left)->address, ((const struct line *)right)->address);
}

static bool extend_regions(struct parser *parser, const struct line *line, uint64_t end)
{
    struct kallsyms *symbols = parser->symbols;
    const char *module = symbols->modules.entries.items[line->module].bytes;
    if (symbols->regions.count > 0) {
        struct kernel_region *last = &symbols->regions.items[symbols->regions.count - 1];
        if (line->address < last->end)
            return true;
        if (last->module == module && line->address - last->end <= MAX_FUNCTION_SIZE) {
            last->end = end;
            return true;
        }
    }
    uint64_t *base = &parser->bases.items[line->module];
    if (*base == 0 && strcmp(module, KALLSYMS_BPF) != 0)
        *base = line->address;
    return VECTOR_PUSH(&symbols->regions,
                       (struct kernel_region){module, line->address, end, *base});
}

static bool add_function(struct parser *parser, const struct line *line, uint64_t next)
{
    size_t length = MIN_OF(span_size(line->name), (size_t)UINT16_MAX);
    const char *name = arena_copy(&parser->symbols->names, line->name.at, length);
    if (!name)
        return false;
    struct symbol symbol = {
        .start = line->address,
        .size = MIN_OF(next - line->address, (uint64_t)MAX_FUNCTION_SIZE),
        .name = name,
        .name_length = (uint32_t)length,
        .obscurity = (uint16_t)(MIN_OF(strspn(name, "_"), 15) << 1 | line->is_local),
    };
    return symbol_table_add(&parser->symbols->functions, &symbol) &&
           extend_regions(parser, line, symbol.start + symbol.size);
}

/* A function ends at the next symbol of any kind. */
static bool add_functions(struct parser *parser)
{
    for (size_t i = 0; i < parser->symbols->modules.entries.count; i++)
        if (!VECTOR_PUSH(&parser->bases, 0))
            return false;
    VECTOR_SORT(&parser->lines, by_address);
    const struct line *lines = parser->lines.items;
    for (size_t i = 0, next = 0, count = parser->lines.count; i < count; i++) {
        while (next < count && lines[next].address <= lines[i].address)
            next++;
        if (lines[i].is_code &&
            !add_function(parser, &lines[i], next < count ? lines[next].address : UINT64_MAX))
            return false;
    }
    symbol_table_finish(&parser->symbols->functions);
    return true;
}

bool kallsyms_parse(struct kallsyms *symbols, const char *text, size_t size, struct error *error)
{
    struct parser parser = {.symbols = symbols};
    bool ok = interner_add(&symbols->modules, KALLSYMS_KERNEL, strlen(KALLSYMS_KERNEL)) == 0;
    for (struct text_cursor rest = {text, text + size}, line; ok && span_take_line(&rest, &line);)
        ok = take_line(&parser, line);
    ok = ok && add_functions(&parser);
    VECTOR_FREE(&parser.lines);
    VECTOR_FREE(&parser.bases);
    if (!ok)
        kallsyms_free(symbols);
    return ok || error_no_memory(error);
}

bool kallsyms_load(struct kallsyms *symbols, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read("/proc/kallsyms", MAX_TEXT_SIZE, &text, error) &&
              kallsyms_parse(symbols, buffer_text(&text), text.size, error);
    buffer_free(&text);
    return ok;
}

bool kallsyms_find(FILE *file, const char *name, uint64_t *address)
{
    for (char text[1024]; fgets(text, sizeof text, file);) {
        struct line line;
        struct text_cursor rest = {text, text + strcspn(text, "\n")}, type;
        if (take_symbol(&rest, &line, &type) && span_size(line.name) == strlen(name) &&
            has_prefix(line.name, name)) {
            *address = line.address;
            return true;
        }
    }
    return false;
}

static int compare_with_region(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct kernel_region *region = item;
    return address < region->start ? -1 : address >= region->end;
}

const struct kernel_region *kallsyms_region_at(const struct kallsyms *symbols, uint64_t address)
{
    if (symbols->regions.count == 0)
        return NULL;
    return bsearch(&address, symbols->regions.items, symbols->regions.count,
                   sizeof *symbols->regions.items, compare_with_region);
}

void kallsyms_free(struct kallsyms *symbols)
{
    arena_free(&symbols->names);
    interner_free(&symbols->modules);
    symbol_table_free(&symbols->functions);
    VECTOR_FREE(&symbols->regions);
}
