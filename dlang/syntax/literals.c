#include "dlang/syntax/literals.h"

#include <ctype.h>

#include "dlang/typing/build.h"

static unsigned digit_value(char c)
{
    if (isdigit((unsigned char)c))
        return (unsigned)(c - '0');
    return isxdigit((unsigned char)c) ? (unsigned)(tolower((unsigned char)c) - 'a' + 10) : 99;
}

struct suffix {
    unsigned longs, unsigneds;
};

static bool read_suffix(const char *text, const char *end, struct suffix *suffix)
{
    for (; text < end; text++) {
        if (tolower((unsigned char)*text) == 'l')
            suffix->longs++;
        else if (tolower((unsigned char)*text) == 'u')
            suffix->unsigneds++;
        else
            return false;
    }
    return suffix->longs <= 2 && suffix->unsigneds <= 1;
}

/* C's rule: the first type that holds the value. */
static enum d_basic_type literal_type(uint64_t value, unsigned base, struct suffix suffix)
{
    if (suffix.longs == 0 && !suffix.unsigneds && value <= INT32_MAX)
        return D_INT;
    if (suffix.longs == 0 && (suffix.unsigneds || base != 10) && value <= UINT32_MAX)
        return D_UNSIGNED_INT;
    if (suffix.unsigneds || value > INT64_MAX)
        return suffix.longs == 2 ? D_UNSIGNED_LONG_LONG : D_UNSIGNED_LONG;
    return suffix.longs == 2 ? D_LONG_LONG : D_LONG;
}

bool d_convert_integer(struct d_compiler *compiler, const char *text, size_t size,
                       struct d_location where, struct d_token *token)
{
    bool is_hex = size > 2 && text[0] == '0' && tolower((unsigned char)text[1]) == 'x' &&
                  isxdigit((unsigned char)text[2]);
    unsigned base = is_hex ? 16 : text[0] == '0' ? 8 : 10;
    const char *digit = text + (is_hex ? 2 : 0), *end = text + size;
    uint64_t value = 0;
    for (; digit < end && digit_value(*digit) < MAX_OF(base, 10); digit++) {
        if (digit_value(*digit) >= base)
            return d_refuse(compiler, where, "D_INT_DIGIT",
                            "a number that starts with 0 is octal, and cannot have the digit %c",
                            *digit);
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*digit), &value))
            return d_refuse(compiler, where, "D_INT_OFLOW", "this number does not fit in 64 bits");
    }
    struct suffix suffix = {0};
    if (!read_suffix(digit, end, &suffix))
        return d_refuse(compiler, where, "D_SYNTAX", "syntax error: \"%.*s\" is not a number",
                        (int)MIN_OF(size, 80), text);
    token->kind = TOKEN_INTEGER;
    token->integer = value;
    token->type = d_basic(compiler, literal_type(value, base, suffix));
    return true;
}

void d_read_number(struct d_lexer *lexer, struct d_token *token)
{
    static const char digits[] = "0123456789";
    uint32_t start = lexer->offset;
    const char *text = lexer->text->text + start;
    size_t size = strspn(text, digits);
    if (text[size] == '.' && isdigit((unsigned char)text[size + 1])) {
        size += 1 + strspn(text + size + 1, digits);
        lexer->offset += (uint32_t)size;
        token->kind = TOKEN_DECIMAL;
        token->text = d_keep(lexer->compiler, text, size);
        return;
    }
    size += d_identifier_size(text + size);
    lexer->offset += (uint32_t)size;
    d_convert_integer(lexer->compiler, text, size, d_lexer_span(lexer, start), token);
}

static const char *unescape_number(const char *text, const char *end, unsigned base,
                                   struct buffer *out)
{
    unsigned value = 0;
    for (unsigned count = 0; text < end && digit_value(*text) < base && (base == 16 || count < 3);
         count++)
        value = value * base + digit_value(*text++);
    buffer_add_char(out, (char)value);
    return text;
}

/* `text` is after the backslash. One that starts no escape sequence stands for itself. */
static const char *unescape_one(const char *text, const char *end, struct buffer *out)
{
    static const char letters[] = "abfnrtv\\\"'?", meanings[] = "\a\b\f\n\r\t\v\\\"'?";
    const char *letter = *text ? strchr(letters, *text) : NULL;
    if (letter) {
        buffer_add_char(out, meanings[letter - letters]);
        return text + 1;
    }
    if (digit_value(*text) < 8)
        return unescape_number(text, end, 8, out);
    if (*text == 'x' && text + 1 < end && isxdigit((unsigned char)text[1]))
        return unescape_number(text + 1, end, 16, out);
    if (*text == '\n' || (*text == '\r' && text + 1 < end && text[1] == '\n'))
        return text + 1 + (*text == '\r');
    buffer_add_char(out, '\\');
    return text;
}

void d_unescape(const char *text, size_t size, struct buffer *out)
{
    for (const char *end = text + size; text < end;) {
        if (*text == '\\' && text + 1 < end)
            text = unescape_one(text + 1, end, out);
        else
            buffer_add_char(out, *text++);
    }
}

static void make_character(struct d_compiler *compiler, const struct buffer *bytes,
                           struct d_location where, struct d_token *token)
{
    if (bytes->size == 0)
        d_report(compiler, where, "D_CHR_NULL", "this character constant is empty");
    if (bytes->size > 8)
        d_report(compiler, where, "D_CHR_OFLOW",
                 "a character constant holds at most 8 characters; a string takes double quotes");
    for (size_t i = 0; i < bytes->size; i++)
        token->integer = token->integer << 8 | (unsigned char)bytes->data[i];
    token->kind = TOKEN_INTEGER;
    token->type = d_basic(compiler, bytes->size <= 4 ? D_INT : D_LONG);
    token->integer =
        d_type_wrap(bytes->size == 1 ? d_basic(compiler, D_CHAR) : token->type, token->integer);
}

/* An unclosed string most often ends in a curly quote. */
static void refuse_unclosed(struct d_lexer *lexer, uint32_t start)
{
    const char *text = lexer->text->text + start;
    for (uint32_t i = 0; start + i < lexer->offset; i++) {
        if (strncmp(text + i, "\u201d", 3) == 0 || strncmp(text + i, "\u201c", 3) == 0) {
            lexer->offset = start + i;
            d_lexer_refuse_character(lexer);
        }
    }
    d_report(lexer->compiler, d_lexer_span(lexer, start), *text == '"' ? "D_STR_NL" : "D_CHR_NL",
             "this %s has no closing %c on its line",
             *text == '"' ? "string" : "character constant", *text);
}

void d_read_quoted(struct d_lexer *lexer, struct d_token *token)
{
    uint32_t start = lexer->offset;
    const char *text = lexer->text->text + start, *end = text + 1;
    while (*end && *end != *text && *end != '\n') {
        if (end[0] == '\\' && end[1])
            end += end[1] == '\r' && end[2] == '\n' ? 2 : 1;
        end++;
    }
    lexer->offset += (uint32_t)(end - text);
    if (*end != *text) {
        refuse_unclosed(lexer, start);
        return;
    }
    lexer->offset++;
    struct buffer bytes = {0};
    d_unescape(text + 1, (size_t)(end - text - 1), &bytes);
    if (bytes.failed) {
        d_report_no_memory(lexer->compiler);
    } else if (*text == '"') {
        token->kind = TOKEN_STRING;
        token->text = d_keep(lexer->compiler, bytes.data, bytes.size);
    } else {
        make_character(lexer->compiler, &bytes, d_lexer_span(lexer, start), token);
    }
    buffer_free(&bytes);
}
