/*
 * The table has a sorted index of functions, and a record for each. What varies along a function's
 * code (the frame's size, the file, the line, the inlined call) is in run-length lists: pairs of
 * variable-length numbers, which give the change of the value and how much code it then holds for.
 */
#include "symbolize/go/table.h"

#include "base/hash.h"
#include "base/map.h"
#include "symbolize/go/module.h"

/* The 32-bit members of a function's record. Its last one has the flags and a count. */
enum member {
    MEMBER_NAME = 1,
    MEMBER_FRAME_SIZES = 4,
    MEMBER_FILES,
    MEMBER_LINES,
    MEMBER_LIST_COUNT,
    MEMBER_UNIT,
};

enum {
    IS_OUTERMOST = 1 << 8,
    SETS_STACK_POINTER = 1 << 9,
    EXTRA_COUNT_SHIFT = 24,
    INLINED_LIST = 2,           /* among the lists that follow a record */
    INLINED_EXTRA = 3,          /* among the offsets of further data, which follow those */
    MAX_INLINED_SIZE = 1 << 20, /* of one function's inlined calls */
};

#define ABSENT UINT32_MAX

struct part {
    const uint8_t *bytes;
    size_t size;
};

struct go_table {
    struct go_module module;
    struct part names, units, files, values, functions, extras;
    uint32_t count;
};

struct function {
    uint32_t start, end; /* from the text's start; the end includes padding */
    uint64_t record;     /* its place in `functions` */
};

static uint32_t number_at(struct part part, uint64_t at)
{
    uint32_t number = ABSENT;
    if (at < part.size && part.size - at >= sizeof number)
        memcpy(&number, part.bytes + at, sizeof number);
    return number;
}

/* A part of texts ends in a NUL, and an offset into the middle of a text is damage. */
static const char *text_at(struct part part, uint32_t at)
{
    bool is_start = at < part.size && (at == 0 || part.bytes[at - 1] == '\0');
    return is_start && part.bytes[at] ? (const char *)part.bytes + at : NULL;
}

static struct function function_of(const struct go_table *table, uint64_t index)
{
    return (struct function){number_at(table->functions, 8 * index),
                             number_at(table->functions, 8 * index + 8),
                             number_at(table->functions, 8 * index + 4)};
}

static uint32_t member_of(const struct go_table *table, const struct function *function,
                          uint64_t member)
{
    return number_at(table->functions, function->record + 4 * member);
}

static uint32_t fixed_members(const struct go_table *table)
{
    return table->module.release->function_size / 4U;
}

static uint32_t flags_of(const struct go_table *table, const struct function *function)
{
    return member_of(table, function, fixed_members(table) - 1);
}

static bool take_number(struct part *list, uint32_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 32 && list->size > 0; shift += 7) {
        list->size--;
        *number |= (uint32_t)(*list->bytes & 0x7f) << shift;
        if (!(*list->bytes++ & 0x80))
            return true;
    }
    return false;
}

/*
 * The value `offset` bytes into the function, or ABSENT. `*reach` tells how much code the list was
 * followed for. Every run covers some code, so the time is bounded by the offset.
 */
static uint32_t follow_list(const struct go_table *table, uint32_t at, uint64_t offset,
                            uint64_t *reach)
{
    *reach = 0;
    if (at == 0 || at >= table->values.size)
        return ABSENT;
    struct part list = {table->values.bytes + at, table->values.size - at};
    uint32_t value = ABSENT, change, length;
    while (take_number(&list, &change) && (change != 0 || *reach == 0) &&
           take_number(&list, &length) && length > 0) {
        value += change & 1 ? ~(change >> 1) : change >> 1;
        *reach += (uint64_t)length * table->module.table[6];
        if (offset < *reach)
            return value;
    }
    return ABSENT;
}

static uint32_t value_at(const struct go_table *table, const struct function *function,
                         uint64_t member, uint64_t offset)
{
    return follow_list(table, member_of(table, function, member), offset, &(uint64_t){0});
}

static const char *name_of(const struct go_table *table, const struct function *function)
{
    return text_at(table->names, member_of(table, function, MEMBER_NAME));
}

static const char *file_at(const struct go_table *table, const struct function *function,
                           uint64_t offset)
{
    uint64_t number = value_at(table, function, MEMBER_FILES, offset);
    return text_at(table->files,
                   number_at(table->units, 4 * (number + member_of(table, function, MEMBER_UNIT))));
}

/* Where the function's inlined calls are in `extras`, or ABSENT. */
static uint32_t inlined_calls_of(const struct go_table *table, const struct function *function)
{
    uint64_t lists = member_of(table, function, MEMBER_LIST_COUNT);
    if (lists <= INLINED_LIST || flags_of(table, function) >> EXTRA_COUNT_SHIFT <= INLINED_EXTRA)
        return ABSENT;
    return member_of(table, function, fixed_members(table) + lists + INLINED_EXTRA);
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function,
                          uint64_t *offset)
{
    uint64_t wanted = address - table->module.text;
    uint32_t low = 0, high = table->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(function_of(table, middle).start <= wanted ? &low : &high) = middle;
    }
    *function = function_of(table, low);
    *offset = wanted - function->start;
    return wanted >= function->start && wanted < function->end;
}

bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
    struct function function;
    uint64_t offset;
    if (!find_function(table, address, &function, &offset))
        return false;
    *frame = (struct go_frame){
        .function = name_of(table, &function),
        .size = value_at(table, &function, MEMBER_FRAME_SIZES, offset),
        .is_outermost = flags_of(table, &function) & IS_OUTERMOST,
        .sets_stack_pointer = flags_of(table, &function) & SETS_STACK_POINTER,
    };
    return frame->function && frame->size <= INT32_MAX;
}

/* An inlined call's record names the callee, and some instruction that has the call's own line. */
size_t go_source_at(const struct go_table *table, uint64_t address,
                    struct source_level levels[SOURCE_MAX_LEVELS])
{
    const struct go_release *release = table->module.release;
    struct function function;
    uint64_t offset;
    if (!find_function(table, address, &function, &offset))
        return 0;
    uint64_t calls = inlined_calls_of(table, &function);
    for (size_t count = 0; count < SOURCE_MAX_LEVELS && offset < function.end - function.start;) {
        uint32_t line = value_at(table, &function, MEMBER_LINES, offset);
        uint64_t call = calls == ABSENT ? ABSENT
                                        : value_at(table, &function,
                                                   fixed_members(table) + INLINED_LIST, offset);
        uint64_t at = calls + call * release->inlined_size;
        const char *name =
            call == ABSENT
                ? name_of(table, &function)
                : text_at(table->names, number_at(table->extras, at + release->inlined_name_at));
        if (!name || line > INT32_MAX)
            break;
        levels[count++] = (struct source_level){name, file_at(table, &function, offset), line};
        if (call == ABSENT)
            return count;
        offset = number_at(table->extras, at + release->inlined_caller_at);
    }
    return 0;
}

static bool is_generated(const struct go_table *table, const struct function *function)
{
    const char *file = file_at(table, function, 0);
    return file && strcmp(file, "<autogenerated>") == 0;
}

static bool describe(const struct go_table *table, const struct function *function,
                     struct elf_symbol *symbol)
{
    uint64_t room = function->end - function->start, size;
    follow_list(table, member_of(table, function, MEMBER_FRAME_SIZES), room, &size);
    const char *name = name_of(table, function);
    *symbol = (struct elf_symbol){.name = name,
                                  .name_length = name ? strnlen(name, ELF_MAX_NAME) : 0,
                                  .address = table->module.text + function->start,
                                  .size = MIN_OF(size, room),
                                  .section_end = table->module.text + function->end};
    return name && symbol->size > 0;
}

static uint64_t key_of(const struct elf_symbol *symbol)
{
    return hash_bytes(symbol->name, symbol->name_length, 0);
}

/*
 * Between Go and assembly the compiler puts an adapter that has the name of the function it calls.
 * It is given as a mere label, or a probe on that name would fire twice for one call.
 */
bool go_each_symbol(const struct go_table *table, elf_symbol_visitor *visit, void *context)
{
    struct map written = {0};
    bool ok = true;
    for (int wants_generated = 0; wants_generated < 2; wants_generated++) {
        for (uint32_t i = 0; ok && i < table->count; i++) {
            struct function function = function_of(table, i);
            struct elf_symbol symbol;
            if (is_generated(table, &function) != wants_generated ||
                !describe(table, &function, &symbol))
                continue;
            if (wants_generated && map_find(&written, key_of(&symbol)))
                symbol.kind = ELF_SYMBOL_LABEL;
            ok = (wants_generated || map_insert(&written, key_of(&symbol))) &&
                 visit(context, &symbol);
        }
    }
    map_free(&written);
    return ok;
}

/* The parts lie in the order of their words in the header. */
static bool find_parts(struct go_table *table)
{
    struct part *parts[] = {&table->names, &table->units, &table->files, &table->values,
                            &table->functions};
    uint64_t end = table->module.size;
    for (size_t i = COUNT_OF(parts); i-- > 0;) {
        uint64_t start = go_header_word(&table->module, GO_NAMES_AT + i);
        if (start > end)
            return false;
        *parts[i] = (struct part){table->module.table + start, end - start};
        end = start;
    }
    return true;
}

static void end_with_nul(struct part *texts)
{
    while (texts->size > 0 && texts->bytes[texts->size - 1] != '\0')
        texts->size--;
}

/* Functions must be in order and within the file, which bounds the time to go through them all. */
static bool check_index(struct go_table *table, const struct elf_file *file)
{
    uint64_t count = go_header_word(&table->module, GO_FUNCTION_COUNT);
    if (count == 0 || count >= MIN_OF(table->functions.size / 8, (size_t)INT32_MAX))
        return false;
    table->count = (uint32_t)count;
    for (uint32_t i = 0; i < count; i++) {
        struct function function = function_of(table, i);
        if (function.start > function.end || function.end > elf_file_size(file))
            return false;
    }
    return true;
}

/* Nothing states their size, so this takes all that the last of them could need. */
static void load_extras(struct go_table *table, const struct elf_file *file)
{
    uint64_t last = 0, offset;
    for (uint32_t i = 0; i < table->count; i++) {
        struct function function = function_of(table, i);
        uint32_t calls = inlined_calls_of(table, &function);
        last = calls == ABSENT ? last : MAX_OF(last, calls);
    }
    if (!elf_file_offset_of(file, table->module.extras, &offset) || offset >= elf_file_size(file))
        return;
    size_t size = (size_t)MIN_OF(last + MAX_INLINED_SIZE, elf_file_size(file) - offset);
    uint8_t *bytes = malloc(size);
    table->extras =
        (struct part){bytes, bytes && elf_file_read(file, offset, bytes, size) ? size : 0};
}

struct go_table *go_table_open(const struct elf_file *file)
{
    struct go_table found = {0};
    if (!go_module_find(file, &found.module) || !find_parts(&found) || !check_index(&found, file))
        return NULL;
    end_with_nul(&found.names);
    end_with_nul(&found.files);
    struct go_table *table = malloc(sizeof *table);
    if (table) {
        *table = found;
        load_extras(table, file);
    }
    return table;
}

void go_table_close(struct go_table *table)
{
    if (table)
        free((void *)table->extras.bytes);
    free(table);
}
