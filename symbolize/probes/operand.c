/*
 * The compiler writes each argument of a USDT probe as it would an instruction's operand:
 *
 *     argument: [ ['-'] size ['f'] '@' ] ( '%' register | '$' sum | [sum] [address] )
 *     address:  '(' ['%' register] [',' '%' register [',' scale]] ')'
 *     sum:      ['-'] term (('+' | '-') term)*, where at most one term is a symbol
 */
#include "symbolize/probes/operand.h"

#include <ctype.h>
#include <string.h>

#include "base/macros.h"

enum {
    WIDEST,
    HALF,
    HIGH_BYTE = 4,
    PART_COUNT
};

static const char *const register_names[X86_REGISTER_COUNT][PART_COUNT] = {
    [X86_AX] = {"rax", "eax", "ax", "al", "ah"},
    {"rcx", "ecx", "cx", "cl", "ch"},
    {"rdx", "edx", "dx", "dl", "dh"},
    {"rbx", "ebx", "bx", "bl", "bh"},
    {"rsp", "esp", "sp", "spl"},
    {"rbp", "ebp", "bp", "bpl"},
    {"rsi", "esi", "si", "sil"},
    {"rdi", "edi", "di", "dil"},
    {"r8", "r8d", "r8w", "r8b"},
    {"r9", "r9d", "r9w", "r9b"},
    {"r10", "r10d", "r10w", "r10b"},
    {"r11", "r11d", "r11w", "r11b"},
    {"r12", "r12d", "r12w", "r12b"},
    {"r13", "r13d", "r13w", "r13b"},
    {"r14", "r14d", "r14w", "r14b"},
    {"r15", "r15d", "r15w", "r15b"},
    {"rip", "eip"},
};

struct reading {
    struct text_cursor text;
    const struct operand_scope *scope;
    struct usdt_operand operand;
    bool has_symbol;
};

static enum x86_register find_part(struct text_cursor name, size_t *part)
{
    for (enum x86_register number = X86_AX; number < X86_REGISTER_COUNT; number++) {
        for (*part = 0; *part < PART_COUNT; ++*part) {
            const char *known = register_names[number][*part];
            if (known && strlen(known) == span_size(name) &&
                memcmp(known, name.at, span_size(name)) == 0)
                return number;
        }
    }
    return X86_NONE;
}

enum x86_register operand_find_register(struct text_cursor name)
{
    size_t part;
    return find_part(name, &part);
}

static bool comes_next(const struct text_cursor *text, char c)
{
    return text->at < text->end && *text->at == c;
}

static bool take(struct text_cursor *text, char c)
{
    bool is_there = comes_next(text, c);
    text->at += is_there;
    return is_there;
}

static struct text_cursor take_name(struct text_cursor *text)
{
    const char *start = text->at;
    while (text->at < text->end &&
           (isalnum((unsigned char)*text->at) || *text->at == '_' || *text->at == '.'))
        text->at++;
    return (struct text_cursor){start, text->at};
}

static bool read_number(struct text_cursor word, uint64_t *number)
{
    if (span_size(word) > 2 && word.at[0] == '0' && word.at[1] == 'x')
        return span_take_hex(&word, number);
    for (*number = 0; word.at < word.end; word.at++)
        if (!isdigit((unsigned char)*word.at) || __builtin_mul_overflow(*number, 10U, number) ||
            __builtin_add_overflow(*number, (unsigned)(*word.at - '0'), number))
            return false;
    return true;
}

static bool take_term(struct reading *r, bool is_negative, uint64_t *value)
{
    struct text_cursor word = take_name(&r->text);
    if (span_size(word) == 0)
        return false;
    if (isdigit((unsigned char)*word.at))
        return read_number(word, value);
    if (is_negative || r->has_symbol)
        return false;
    r->has_symbol = true;
    return r->scope->find_symbol(r->scope->context, word, value);
}

static bool take_sum(struct reading *r)
{
    uint64_t sum = 0, value;
    do {
        bool is_negative = take(&r->text, '-');
        if (!take_term(r, is_negative, &value))
            return false;
        sum += is_negative ? 0 - value : value;
    } while (take(&r->text, '+') || comes_next(&r->text, '-'));
    r->operand.displacement = (int64_t)sum;
    return true;
}

static bool take_register(struct reading *r, uint8_t *number, size_t *part)
{
    return take(&r->text, '%') && (*number = (uint8_t)find_part(take_name(&r->text), part));
}

static bool take_address_register(struct reading *r, uint8_t *number)
{
    size_t part;
    if (!take_register(r, number, &part) || part > HALF)
        return false;
    r->operand.is_narrow = part == HALF;
    return true;
}

static bool take_index(struct reading *r)
{
    if (!take_address_register(r, &r->operand.index) || r->operand.index == X86_IP)
        return false;
    if (!take(&r->text, ','))
        return true;
    for (; r->operand.scale < 4; r->operand.scale++)
        if (take(&r->text, (char)('0' + (1 << r->operand.scale))))
            return true;
    return false;
}

static bool take_memory(struct reading *r)
{
    r->operand.kind = OPERAND_MEMORY;
    if (!comes_next(&r->text, '(') && !take_sum(r))
        return false;
    if (!take(&r->text, '('))
        return true;
    if (!comes_next(&r->text, ',') && !take_address_register(r, &r->operand.base))
        return false;
    return (!take(&r->text, ',') || take_index(r)) && take(&r->text, ')') &&
           (r->operand.base != X86_IP || r->has_symbol);
}

static bool take_place(struct reading *r)
{
    size_t part;
    r->operand.kind = OPERAND_VALUE;
    if (take(&r->text, '$'))
        return take_sum(r);
    if (!comes_next(&r->text, '%'))
        return take_memory(r);
    if (!take_register(r, &r->operand.base, &part))
        return false;
    r->operand.shift = part == HIGH_BYTE ? 8 : 0;
    return true;
}

/* A float is taken as its bits. */
static bool take_size(struct reading *r)
{
    if (!memchr(r->text.at, '@', span_size(r->text)))
        return true;
    r->operand.is_signed = take(&r->text, '-');
    for (uint8_t size = 1; size <= 8; size *= 2) {
        if (take(&r->text, (char)('0' + size))) {
            r->operand.size = size;
            take(&r->text, 'f');
            return take(&r->text, '@');
        }
    }
    return false;
}

/* A symbol beside another base register is absolute, as only a program that never moves has it. */
static void anchor_symbol(struct reading *r)
{
    if (!r->has_symbol || (r->operand.base != X86_NONE && r->operand.base != X86_IP))
        return;
    r->operand.base = X86_IP;
    r->operand.displacement = (int64_t)((uint64_t)r->operand.displacement - r->scope->address);
}

struct usdt_operand operand_parse(struct text_cursor text, const struct operand_scope *scope)
{
    struct reading r = {text, scope, .operand.size = scope->is_32_bit ? 4 : 8};
    if (span_size(text) == 0 || !take_size(&r) || !take_place(&r) || span_size(r.text) > 0)
        return (struct usdt_operand){.kind = OPERAND_UNKNOWN, .size = 8};
    anchor_symbol(&r);
    return r.operand;
}
