/*
 * D source is redacted by its tokens and is not parsed, so a filter, a program that does not
 * compile and one from a later release are all handled alike. A string literal becomes what the
 * same text becomes in an event, so the program still matches. A format keeps its conversions and
 * punctuation, and each of its words becomes a token.
 */
#include <ctype.h>
#include <inttypes.h>

#include "edit/redact/redactor.h"

enum piece_kind {
    PIECE_OTHER,
    PIECE_COMMENT,
    PIECE_STRING,
    PIECE_WORD,
};

struct piece {
    enum piece_kind kind;
    const char *text;
    size_t size;
};

static bool is_word_byte(char c)
{
    return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

/* With both quotes; an open one runs to the end of the source. */
static size_t quoted_size(const char *text)
{
    size_t size = 1;
    while (text[size] && text[size] != text[0])
        size += text[size] == '\\' && text[size + 1] ? 2 : 1;
    return size + (text[size] != '\0');
}

static struct piece piece_at(const char *text)
{
    if (text[0] == '/' && text[1] == '*') {
        const char *end = strstr(text + 2, "*/");
        return (struct piece){PIECE_COMMENT, text, end ? (size_t)(end - text) + 2 : strlen(text)};
    }
    if (text[0] == '/' && text[1] == '/')
        return (struct piece){PIECE_COMMENT, text, strcspn(text, "\n")};
    if (text[0] == '"')
        return (struct piece){PIECE_STRING, text, quoted_size(text)};
    if (text[0] == '\'' && text[1] && text[2] == '\'')
        return (struct piece){PIECE_OTHER, text, 3};
    if (text[0] == '\'' && text[1] == '\\' && text[2] && text[3] == '\'')
        return (struct piece){PIECE_OTHER, text, 4};
    size_t size = 0;
    while (is_word_byte(text[size]))
        size++;
    return (struct piece){size ? PIECE_WORD : PIECE_OTHER, text, MAX_OF(size, 1U)};
}

static struct piece inside_quotes(struct piece piece)
{
    size_t closing = piece.size > 1 && piece.text[piece.size - 1] == '"';
    return (struct piece){PIECE_STRING, piece.text + 1, piece.size - 1 - closing};
}

void redact_visit_literals(const char *source,
                           void (*visit)(void *context, const char *text, size_t size),
                           void *context)
{
    for (struct piece piece; *source; source += piece.size) {
        piece = piece_at(source);
        if (piece.kind == PIECE_STRING)
            visit(context, inside_quotes(piece).text, inside_quotes(piece).size);
    }
}

/* Reads the escape after a backslash. Returns its length. */
static size_t read_escape(const char *text, char *value)
{
    static const char letters[] = "abfnrtv";
    bool is_hex = text[0] == 'x';
    size_t digits = is_hex ? strspn(text + 1, "0123456789abcdefABCDEF") : strspn(text, "01234567");
    digits = MIN_OF(digits, is_hex ? 2U : 3U);
    if (digits == 0) {
        const char *letter = text[0] ? strchr(letters, text[0]) : NULL;
        *value = *(letter ? &"\a\b\f\n\r\t\v"[letter - letters] : text);
        return text[0] != '\0';
    }
    char number[4] = {0};
    memcpy(number, text + is_hex, digits);
    *value = (char)strtoul(number, NULL, is_hex ? 16 : 8);
    return is_hex + digits;
}

/* Only a kept text can still need escapes. */
static void add_escaped(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\' || iscntrl((unsigned char)*text))
            buffer_printf(out, "\\%03o", (unsigned char)*text);
        else
            buffer_add_char(out, *text);
    }
}

static void add_literal(struct redactor *redactor, struct buffer *out, struct piece literal)
{
    for (size_t i = 0; i < literal.size;) {
        char c = literal.text[i++];
        if (c == '\\')
            i += read_escape(literal.text + i, &c);
        buffer_add_char(&redactor->text, c);
    }
    add_escaped(out, redact_text(redactor, redactor_keep_result(redactor, &redactor->text)));
}

/* The length of the conversion at a percent sign. */
static size_t conversion_size(const char *text)
{
    size_t size = 1 + strspn(text + 1, "@-+ #0'?*.123456789");
    size += MIN_OF(strspn(text + size, "@hlLjzt"), 3U);
    return size + (isalpha((unsigned char)text[size]) || text[size] == '%');
}

static void add_format(struct redactor *redactor, struct buffer *out, struct piece format)
{
    for (size_t i = 0, size; i < format.size; i += size) {
        const char *at = format.text + i;
        char escaped = 0;
        size = *at == '%' ? conversion_size(at) : 1;
        if (*at == '\\')
            size += read_escape(at + 1, &escaped);
        else if (is_word_byte(*at))
            size = piece_at(at).size;
        if (is_word_byte(*at))
            redactor_add_tokens(redactor, out, at, size);
        else if (!is_word_byte(escaped))
            buffer_add(out, at, size);
    }
}

static bool takes_format(struct piece word)
{
    static const char *const actions[] = {"printf", "printa", "system", "freopen"};
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (word.size == strlen(actions[i]) && memcmp(word.text, actions[i], word.size) == 0)
            return true;
    return false;
}

/* A word, or the longer name of a module that starts with it. Returns how much was used. */
static size_t add_word(struct redactor *redactor, struct buffer *out, struct piece word)
{
    size_t size = word.size;
    while (size < 256 &&
           (is_word_byte(word.text[size]) || (word.text[size] && strchr(".-+", word.text[size]))))
        size++;
    bool follows_colon = out->size > 0 && out->data[out->size - 1] == ':';
    if ((follows_colon || word.text[size] == ':' || word.text[size] == '`') &&
        interner_find(&redactor->modules, word.text, size) != INTERNER_NONE) {
        buffer_add(&redactor->text, word.text, size);
        buffer_add_string(out,
                          redact_module(redactor, redactor_keep_result(redactor, &redactor->text)));
        return size;
    }
    uint64_t number = isdigit((unsigned char)word.text[0]) ? strtoull(word.text, NULL, 0) : 0;
    if (number >> 56 == 0xff && -number >> 24 > 0 && (uint32_t)number != 0)
        buffer_printf(out, "0x%" PRIx64, redact_kernel_address(redactor, number));
    else
        buffer_add(out, word.text, word.size);
    return word.size;
}

static size_t field_size(const char *text)
{
    size_t size = 0;
    while (is_word_byte(text[size]) || (text[size] && strchr(".-+*?[]!", text[size])))
        size++;
    return size;
}

static bool ends_with(const struct buffer *out, const char *text)
{
    size_t size = strlen(text);
    return out->size >= size && memcmp(out->data + out->size - size, text, size) == 0;
}

/* At a colon: if a process's provider is before it, takes the module too. Returns the size used. */
static size_t add_colon(struct redactor *redactor, struct buffer *out, const char *colon)
{
    const char *module = colon + 1, *end = module + field_size(module);
    char last = out->size > 0 ? out->data[out->size - 1] : '\0';
    bool is_in_process =
        isdigit((unsigned char)last) || ends_with(out, "$target") || ends_with(out, "pid*");
    buffer_add_char(out, ':');
    if (*end != ':' || end[1 + field_size(end + 1)] != ':' ||
        !(is_in_process || last == '*' || last == ']'))
        return 1;
    buffer_add(&redactor->text, module, (size_t)(end - module));
    const char *pattern = redactor_keep_result(redactor, &redactor->text);
    buffer_add_string(out, redact_module_pattern(redactor, pattern, is_in_process));
    return (size_t)(end - colon);
}

/* Lines keep their numbers. */
static void add_blank(struct buffer *out, struct piece comment)
{
    buffer_add_char(out, ' ');
    for (size_t i = 0; i < comment.size; i++)
        buffer_fill(out, '\n', comment.text[i] == '\n');
}

/* The interpreter's path goes, and its options stay. */
static const char *skip_interpreter(struct buffer *out, const char *source)
{
    const char *start = source + (strncmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    if (strncmp(start, "#!", 2) != 0)
        return source;
    start += 2 + strspn(start + 2, " \t");
    buffer_add_string(out, "#!/usr/sbin/dtrace");
    return start + strcspn(start, " \t\r\n");
}

const char *redact_program(struct redactor *redactor, const char *source)
{
    struct buffer out = {0};
    bool expects_format = false;
    source = skip_interpreter(&out, source);
    for (struct piece piece; *source; source += piece.size) {
        piece = piece_at(source);
        if (piece.kind == PIECE_COMMENT) {
            add_blank(&out, piece);
        } else if (piece.kind == PIECE_STRING) {
            buffer_add_char(&out, '"');
            (expects_format ? add_format : add_literal)(redactor, &out, inside_quotes(piece));
            buffer_add_char(&out, '"');
        } else if (piece.kind == PIECE_WORD) {
            expects_format = takes_format(piece);
            piece.size = add_word(redactor, &out, piece);
        } else if (*source == ':') {
            expects_format = false;
            piece.size = add_colon(redactor, &out, source);
        } else {
            expects_format &= *source == '(' || isspace((unsigned char)*source);
            buffer_add(&out, piece.text, piece.size);
        }
    }
    const char *result = redactor_keep_result(redactor, &out);
    buffer_free(&out);
    return result;
}
