#include "symbolize/probes/usdt.h"

#include <string.h>

enum {
    NOTE_TYPE = 3
};

static bool take_address(struct text_cursor *bytes, bool is_32_bit, uint64_t *address)
{
    size_t size = is_32_bit ? 4 : 8;
    if (span_size(*bytes) < size)
        return false;
    *address = 0;
    for (size_t i = 0; i < size; i++)
        *address |= (uint64_t)(unsigned char)*bytes->at++ << 8 * i;
    return true;
}

static bool take_string(struct text_cursor *bytes, const char **string)
{
    const char *end = memchr(bytes->at, '\0', span_size(*bytes));
    if (!end)
        return false;
    *string = bytes->at;
    bytes->at = end + 1;
    return true;
}

bool usdt_parse_note(const void *bytes, size_t size, bool is_32_bit, struct usdt_note *note)
{
    struct text_cursor rest = {bytes, (const char *)bytes + size};
    return take_address(&rest, is_32_bit, &note->address) &&
           take_address(&rest, is_32_bit, &note->base) &&
           take_address(&rest, is_32_bit, &note->semaphore) &&
           take_string(&rest, &note->provider) && take_string(&rest, &note->name) &&
           take_string(&rest, &note->arguments) && *note->provider && *note->name;
}

struct visit {
    bool (*visit)(void *context, const struct usdt_note *note);
    void *context;
    struct elf_section base;
    bool has_base, is_32_bit, is_stopped;
};

static bool visit_note(void *context, const struct elf_note *raw)
{
    struct visit *visit = context;
    struct usdt_note note;
    if (raw->type != NOTE_TYPE || strcmp(raw->owner, "stapsdt") != 0 ||
        !usdt_parse_note(raw->bytes, raw->size, visit->is_32_bit, &note))
        return true;
    uint64_t moved = visit->has_base && note.base ? visit->base.address - note.base : 0;
    note.address += moved;
    note.semaphore += note.semaphore ? moved : 0;
    visit->is_stopped = !visit->visit(visit->context, &note);
    return !visit->is_stopped;
}

bool usdt_each_note(const struct elf_file *file,
                    bool (*visit)(void *context, const struct usdt_note *note), void *context)
{
    struct visit state = {visit, context, .is_32_bit = elf_file_is_32_bit(file)};
    state.has_base = elf_file_find_section(file, ".stapsdt.base", &state.base);
    elf_file_each_note(file, visit_note, &state);
    return !state.is_stopped;
}

uint32_t usdt_parse_arguments(const char *text, const struct operand_scope *scope,
                              struct usdt_operand operands[USDT_MAX_ARGUMENTS])
{
    struct text_cursor rest = {text + strspn(text, " "), text + strlen(text)}, word;
    uint32_t count = 0;
    while (count < USDT_MAX_ARGUMENTS && span_take_word(&rest, &word))
        operands[count++] = operand_parse(word, scope);
    return count;
}

struct search {
    struct text_cursor name;
    uint64_t address;
    bool is_found;
};

/* Two static variables of one name cannot be told apart, and that stops the search. */
static bool consider_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    if (symbol->name_length != span_size(search->name) ||
        memcmp(symbol->name, search->name.at, symbol->name_length) != 0)
        return true;
    if (search->is_found && search->address != symbol->address)
        return false;
    search->address = symbol->address;
    search->is_found = true;
    return true;
}

static bool find_symbol(void *binary, struct text_cursor name, uint64_t *address)
{
    struct search search = {.name = name};
    bool is_unique = binary_each_symbol(binary, consider_symbol, &search);
    *address = search.address;
    return is_unique && search.is_found;
}

struct operand_scope usdt_scope(struct binary *binary, uint64_t address)
{
    return (struct operand_scope){address, elf_file_is_32_bit(binary_file(binary)), find_symbol,
                                  binary};
}
