#include "base/escape.h"

/* UTF-8 continues a character with up to three bytes of the form 10xxxxxx. */
size_t utf8_cut(const char *text, size_t size, size_t most)
{
    size_t kept = MIN_OF(size, most);
    for (int i = 0; i < 3 && kept > 0 && kept < size && (text[kept] & 0xc0) == 0x80; i++)
        kept--;
    return kept;
}

size_t utf8_decode(const char *text, size_t size, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fU);
    }
    if (value < least[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *character = value;
    return length;
}

/* C0 and C1 controls, the line separators, and the overrides of text direction. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

/* Whether eight bytes are all from ' ' to '~'. Any other sets a top bit in one of the three. */
static bool is_printable_word(const char *text)
{
    const uint64_t ones = UINT64_MAX / 255;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    return ((word | (word + ones) | (word - ones * ' ')) & ones * 0x80) == 0;
}

/* How many bytes at the start of `text` may be shown as they are. */
static size_t harmless_prefix(const char *text, size_t size, bool keep_layout)
{
    size_t at = 0;
    while (at + 8 <= size && is_printable_word(text + at))
        at += 8;
    while (at < size) {
        if (LIKELY(text[at] >= ' ' && text[at] <= '~') ||
            (keep_layout && (text[at] == '\n' || text[at] == '\t'))) {
            at++;
            continue;
        }
        uint32_t character;
        size_t length = utf8_decode(text + at, size - at, &character);
        if (length == 0 || is_control(character))
            break;
        at += length;
    }
    return at;
}

static void add_byte_escape(struct buffer *out, char byte)
{
    if (byte >= '\a' && byte <= '\r')
        buffer_printf(out, "\\%c", "abtnvfr"[byte - '\a']);
    else
        buffer_printf(out, "\\%03o", (unsigned char)byte);
}

static void escape_controls(struct buffer *out, const char *text, size_t size, bool keep_layout)
{
    for (size_t at = 0; at < size;) {
        size_t length = harmless_prefix(text + at, size - at, keep_layout);
        buffer_add(out, text + at, length);
        at += length;
        if (at < size)
            add_byte_escape(out, text[at++]);
    }
}

void escape_terminal(struct buffer *out, const char *text, size_t size)
{
    escape_controls(out, text, size, true);
}

void escape_line(struct buffer *out, const char *text, size_t size)
{
    escape_controls(out, text, size, false);
}

void escape_json(struct buffer *out, const char *text, size_t size)
{
    buffer_add_char(out, '"');
    for (size_t at = 0; at < size;) {
        uint32_t c;
        size_t length = utf8_decode(text + at, size - at, &c);
        if (length == 0)
            buffer_add_string(out, "\\ufffd");
        else if (c == '"' || c == '\\')
            buffer_printf(out, "\\%c", (char)c);
        else if (c == '\n' || c == '\t')
            add_byte_escape(out, (char)c);
        else if (c == '<' || is_control(c))
            buffer_printf(out, "\\u%04x", (unsigned)c);
        else
            buffer_add(out, text + at, length);
        at += MAX_OF(length, 1);
    }
    buffer_add_char(out, '"');
}

void escape_markup(struct buffer *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size;) {
        uint32_t c;
        size_t length = utf8_decode(text + at, size - at, &c);
        if (length == 0 || is_control(c) || c == 0xfffe || c == 0xffff) {
            add_byte_escape(out, text[at++]);
            continue;
        }
        if (c == '<' || c == '>' || c == '&' || c == '"' || c == '\'')
            buffer_printf(out, "&#%u;", (unsigned)c);
        else
            buffer_add(out, text + at, length);
        at += length;
    }
}

static void add_single_quoted(struct buffer *out, const char *text)
{
    buffer_add_char(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buffer_add_string(out, "'\\''");
        else
            buffer_add_char(out, *text);
    }
    buffer_add_char(out, '\'');
}

/* The quote is written in octal, so that a shell without $'...' still sees a single word. */
static void add_dollar_quoted(struct buffer *out, const char *text)
{
    buffer_add_string(out, "$'");
    for (; *text; text++) {
        if (*text < ' ' || *text > '~' || *text == '\'' || *text == '\\')
            add_byte_escape(out, *text);
        else
            buffer_add_char(out, *text);
    }
    buffer_add_char(out, '\'');
}

void escape_shell(struct buffer *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=@%:,./";
    size_t size = strlen(text);
    if (size > 0 && text[0] != '=' && strspn(text, plain) == size)
        buffer_add(out, text, size);
    else if (harmless_prefix(text, size, true) == size)
        add_single_quoted(out, text);
    else
        add_dollar_quoted(out, text);
}

void escape_shell_line(struct buffer *out, const char *text)
{
    if (strchr(text, '\n'))
        add_dollar_quoted(out, text);
    else
        escape_shell(out, text);
}
