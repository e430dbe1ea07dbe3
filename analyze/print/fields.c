/* Numbers, strings and stacks in fields of a given width. */
#include "analyze/print/text.h"

#include "analyze/print/digits.h"
#include "base/escape.h"

enum {
    DIGITS_SIZE = 32, /* 22 octal digits, or 20 decimal ones and their commas */
    DUMP_COLUMNS = 16,
};

void text_pad(struct buffer *out, size_t start, struct text_field field)
{
    size_t size = out->size - start;

    if (size >= field.width || !buffer_reserve(out, field.width - size))
        return;

    size_t padding = field.width - size;
    char *text = out->data + start;
    if (field.flags & D_FORMAT_LEFT) {
        memset(text + size, ' ', padding);
    } else {
        memmove(text + padding, text, size);
        memset(text, ' ', padding);
    }
    out->size += padding;
}

/* These write backwards from `end`, and give the first digit. */

static char *decimal_digits(char *end, uint64_t value, bool is_grouped)
{
    size_t count = 0;

    do {
        if (is_grouped && count > 0 && count % 3 == 0)
            *--end = ',';
        *--end = (char)('0' + value % 10);
        count++;
        value /= 10;
    } while (value);
    return end;
}

static char *binary_digits(char *end, uint64_t value, char conversion)
{
    const char *alphabet = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = conversion == 'o' ? 3 : 4;

    do {
        *--end = alphabet[value & ((1U << bits) - 1)];
        value >>= bits;
    } while (value);
    return end;
}

static void add_number(struct buffer *out, const char *prefix, const char *digits, size_t count,
                       struct text_field field)
{
    size_t start = out->size, least = field.precision, prefix_size = strlen(prefix);

    if (!least && (field.flags & (D_FORMAT_ZERO | D_FORMAT_LEFT)) == D_FORMAT_ZERO)
        least = field.width - MIN_OF(field.width, prefix_size);
    buffer_add(out, prefix, prefix_size);
    if (least > count)
        buffer_fill(out, '0', least - count);
    buffer_add(out, digits, count);
    text_pad(out, start, field);
}

static void add_plain_decimal(struct buffer *out, uint64_t magnitude, bool is_negative,
                              struct text_field field)
{
    char *start = buffer_reserve(out, DIGITS_ROOM);
    size_t right_width = field.flags & D_FORMAT_LEFT ? 0 : field.width;

    if (!start)
        return;

    char *end = digits_number(start, magnitude, is_negative, false, right_width, ' ');
    out->size += (size_t)(digits_pad(end, ' ', field.width, (size_t)(end - start)) - start);
}

static bool is_plain(struct text_field field)
{
    return !(field.flags & (D_FORMAT_PLUS | D_FORMAT_SPACE | D_FORMAT_ZERO | D_FORMAT_GROUP)) &&
           field.precision == 0 && field.width <= DIGITS_MAX_WIDTH;
}

static void add_decimal(struct buffer *out, const char *sign, uint64_t magnitude,
                        struct text_field field)
{
    char digits[DIGITS_SIZE];
    char *end = digits + DIGITS_SIZE;
    char *first = decimal_digits(end, magnitude, field.flags & D_FORMAT_GROUP);

    add_number(out, sign, first, (size_t)(end - first), field);
}

void text_signed(struct buffer *out, int64_t value, struct text_field field)
{
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;

    if (is_plain(field))
        add_plain_decimal(out, magnitude, value < 0, field);
    else if (value < 0)
        add_decimal(out, "-", magnitude, field);
    else if (field.flags & D_FORMAT_PLUS)
        add_decimal(out, "+", magnitude, field);
    else
        add_decimal(out, field.flags & D_FORMAT_SPACE ? " " : "", magnitude, field);
}

static void add_binary(struct buffer *out, uint64_t value, char conversion, struct text_field field)
{
    char digits[DIGITS_SIZE];
    char *end = digits + DIGITS_SIZE, *first = binary_digits(end, value, conversion);
    const char *prefix = "";

    if ((field.flags & D_FORMAT_ALTERNATE) && value != 0) {
        if (conversion == 'o')
            *--first = '0';
        else
            prefix = conversion == 'X' ? "0X" : "0x";
    }
    add_number(out, prefix, first, (size_t)(end - first), field);
}

void text_unsigned(struct buffer *out, uint64_t value, char conversion, struct text_field field)
{
    if (conversion != 'u')
        add_binary(out, value, conversion, field);
    else if (is_plain(field))
        add_plain_decimal(out, value, false, field);
    else
        add_decimal(out, "", value, field);
}

static void add_text(struct buffer *out, const char *text, size_t size, bool escapes,
                     struct text_field field)
{
    size_t start = out->size;

    if (field.precision)
        size = MIN_OF(size, field.precision);
    if (escapes)
        escape_terminal(out, text, size);
    else
        buffer_add(out, text, size);
    if (field.width)
        text_pad(out, start, field);
}

void text_traced(struct print_context *context, const char *text, size_t size,
                 struct text_field field)
{
    add_text(context->out, text, size, context->is_terminal, field);
}

void text_string(struct print_context *context, const struct print_value *value,
                 struct text_field field)
{
    size_t size = value->size;

    if (value->type->kind != D_TYPE_STRING && size > 0)
        size = strnlen(value->bytes, size);
    add_text(context->out, value->bytes, size, context->is_terminal && !value->is_literal, field);
}

void text_quoted(struct buffer *out, const char *text, size_t size)
{
    static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\0";

    for (size_t i = 0; i < size; i++) {
        const char *found = memchr(special, text[i], sizeof(special));
        if (found)
            buffer_printf(out, "\\%c", letters[found - special]);
        else if (text[i] >= ' ' && text[i] <= '~')
            buffer_add_char(out, text[i]);
        else
            buffer_printf(out, "\\%03o", (unsigned char)text[i]);
    }
}

/* A precision counts the name's own bytes, so the name is cut before it is escaped. */
static void add_cut_frame(struct print_context *context, uint64_t word, size_t most)
{
    struct buffer frame = {0};

    names_write_frame(context->names, names_frame(context->names, word), NAMES_OFFSET, &frame);
    escape_line(context->out, frame.data, MIN_OF(frame.size, most));
    context->out->failed |= frame.failed;
    buffer_free(&frame);
}

/* Tools read a stack line by line, so a name must not break its line even in a file. */
static void add_frame(struct print_context *context, uint64_t word, size_t most)
{
    uint64_t line = names_frame_line(context->names, word);
    struct names_text text = names_text(context->names, line);

    context->out->failed |= line == NAMES_FAILED;
    if (text.size > most)
        add_cut_frame(context, word, most);
    else
        buffer_add(context->out, text.bytes, text.size);
}

void text_stack(struct print_context *context, uint64_t word, size_t indent,
                struct text_field field)
{
    struct names_stack stack = names_stack(context->names, word);
    struct buffer *out = context->out;
    size_t most = field.precision ? field.precision : SIZE_MAX;

    buffer_add_char(out, '\n');
    for (uint32_t i = 0; i < stack.depth + stack.is_broken; i++) {
        buffer_fill(out, ' ', indent);
        size_t start = out->size;
        if (i < stack.depth)
            add_frame(context, stack.frames[i], most);
        else
            buffer_add(out, NAMES_BROKEN_FRAME, MIN_OF(strlen(NAMES_BROKEN_FRAME), most));
        text_pad(out, start, field);
        buffer_add_char(out, '\n');
    }
}

static void add_dump_line(struct buffer *out, size_t offset, const unsigned char *bytes,
                          size_t count)
{
    text_unsigned(out, offset, 'x', text_right(10));
    buffer_add_char(out, ':');
    for (size_t i = 0; i < count; i++) {
        buffer_add_char(out, ' ');
        text_unsigned(out, bytes[i], 'x', (struct text_field){.precision = 2});
    }
    buffer_fill(out, ' ', 3 * (DUMP_COLUMNS - count) + 2);
    for (size_t i = 0; i < count; i++)
        buffer_add_char(out, (char)(bytes[i] >= ' ' && bytes[i] <= '~' ? bytes[i] : '.'));
    buffer_add_char(out, '\n');
}

void text_hex_dump(struct print_context *context, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    buffer_add_string(context->out, "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f"
                                    "  0123456789abcdef\n");
    for (size_t offset = 0; offset < size; offset += DUMP_COLUMNS)
        add_dump_line(context->out, offset, (const unsigned char *)bytes + offset,
                      MIN_OF(size - offset, DUMP_COLUMNS));
}
