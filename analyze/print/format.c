/* The conversions of printf() and printa(). */
#include "analyze/print/text.h"

#include <time.h>

#include "analyze/print/digits.h"
#include "base/units.h"

enum {
    MAX_WIDTH = 1 << 24, /* a width can come from a traced value */
    DEFAULT_FLOAT_PRECISION = 6,
};

struct conversion {
    const struct d_format_piece *piece;
    struct text_field field;
    const struct print_value *value;
};

static const struct d_type int64_type = {
    .kind = D_TYPE_INTEGER, .name = "int64_t", .size = 8, .is_signed = true};

static uint64_t operand_as(const struct conversion *conversion, bool is_signed)
{
    uint32_t size = conversion->value->type->size;

    if (conversion->piece->size)
        size = MIN_OF(size, conversion->piece->size);
    if (size == 0 || size >= 8)
        return conversion->value->word;

    unsigned spare = 64 - 8 * size;
    uint64_t shifted = conversion->value->word << spare;
    return is_signed ? (uint64_t)((int64_t)shifted >> spare) : shifted >> spare;
}

static void convert_signed(struct print_context *context, const struct conversion *conversion)
{
    text_signed(context->out, (int64_t)operand_as(conversion, true), conversion->field);
}

/* %d follows the sign of its operand's type. */
static void convert_decimal(struct print_context *context, const struct conversion *conversion)
{
    if (conversion->value->type->is_signed)
        convert_signed(context, conversion);
    else
        text_unsigned(context->out, operand_as(conversion, false), 'u', conversion->field);
}

static void convert_unsigned(struct print_context *context, const struct conversion *conversion)
{
    text_unsigned(context->out, operand_as(conversion, false), conversion->piece->conversion,
                  conversion->field);
}

static void convert_pointer(struct print_context *context, const struct conversion *conversion)
{
    text_unsigned(context->out, operand_as(conversion, false), 'x', conversion->field);
}

static void convert_character(struct print_context *context, const struct conversion *conversion)
{
    static const struct d_type string_type = {.kind = D_TYPE_STRING};
    char character = (char)conversion->value->word;
    struct print_value string = {&string_type, 0, &character, 1, conversion->value->is_literal};

    text_string(context, &string, conversion->field);
}

static void convert_string(struct print_context *context, const struct conversion *conversion)
{
    text_string(context, conversion->value, conversion->field);
}

/* %C and %S. */
static void convert_quoted(struct print_context *context, const struct conversion *conversion)
{
    const struct print_value *value = conversion->value;
    struct buffer *out = context->out;
    size_t start = out->size;
    char character = (char)value->word;

    if (conversion->piece->conversion == 'C')
        text_quoted(out, &character, 1);
    else if (value->size > 0)
        text_quoted(out, value->bytes, strnlen(value->bytes, value->size));
    if (conversion->field.precision)
        out->size = MIN_OF(out->size, start + conversion->field.precision);
    text_pad(out, start, conversion->field);
}

/* Where no thread fired the probe, user addresses are those of $target. */
static const struct capture_thread *user_thread(const struct print_context *context)
{
    const struct print_event *event = context->event;

    if (event->thread && event->thread->space != CAPTURE_KERNEL_SPACE)
        return event->thread;
    if (!event->segment || !context->info || !context->info->target)
        return NULL;
    for (uint32_t id = event->segment->thread_count; id-- > 1;) {
        if (event->segment->threads[id].pid == context->info->target)
            return &event->segment->threads[id];
    }
    return NULL;
}

static uint64_t name_address(struct print_context *context, uint64_t address, bool is_user)
{
    const struct capture_thread *thread = context->event && is_user ? user_thread(context) : NULL;
    struct names_address where = {.space = CAPTURE_KERNEL_SPACE, .address = address};

    if (context->event && (thread || !is_user)) {
        where.segment = context->event->segment;
        where.time = context->event->time;
        where.space = thread ? thread->space : CAPTURE_KERNEL_SPACE;
    }
    return names_add_address(context->names, &where, NAMES_OFFSET);
}

static bool show_kernel_variable(struct print_context *context, const struct conversion *conversion)
{
    for (size_t i = 0; context->info && i < context->info->variable_count; i++) {
        const struct capture_variable *variable = &context->info->variables[i];
        if (variable->address != conversion->value->word)
            continue;
        size_t start = context->out->size;
        buffer_add_string(context->out, "vmlinux`");
        text_traced(context, variable->name, strlen(variable->name), text_left(0));
        text_pad(context->out, start, conversion->field);
        return true;
    }
    return false;
}

/* %a and %A. */
static void convert_address(struct print_context *context, const struct conversion *conversion)
{
    uint64_t word = conversion->value->word;
    bool is_user = conversion->piece->conversion == 'A';

    if (!d_type_is_handle(conversion->value->type)) {
        if (!is_user && show_kernel_variable(context, conversion))
            return;
        word = name_address(context, word, is_user);
        context->out->failed |= word == NAMES_FAILED;
    }

    struct names_text text = names_text(context->names, word);
    text_traced(context, text.bytes, text.size, conversion->field);
}

/* The width of %-Nk is the indent as well. */
static void convert_stack(struct print_context *context, const struct conversion *conversion)
{
    struct text_field field = conversion->field;

    text_stack(context, conversion->value->word, field.flags & D_FORMAT_LEFT ? field.width : 0,
               field);
}

/* %Y and %T, in the zone of the machine that was recorded. */
static void convert_time(struct print_context *context, const struct conversion *conversion)
{
    const struct capture_info *info = context->info;
    bool names_zone = conversion->piece->conversion == 'T';
    time_t seconds =
        (time_t)(conversion->value->word / NS_PER_SECOND) + (info ? info->utc_offset : 0);
    struct tm parts = {0};
    char text[128];
    size_t size = 0;

    if (info ? gmtime_r(&seconds, &parts) : localtime_r(&seconds, &parts))
        size = names_zone ? strftime(text, sizeof(text), "%a, %d %b %Y %H:%M:%S ", &parts)
                          : strftime(text, sizeof(text), "%Y %b %e %H:%M:%S", &parts);
    if (names_zone && info) {
        size_t length = strnlen(info->time_zone, sizeof(text) - size);
        memcpy(text + size, info->time_zone, length);
        size += length;
    } else if (names_zone) {
        size += strftime(text + size, sizeof(text) - size, "%Z", &parts);
    }
    text_traced(context, text, size, conversion->field);
}

static double float_operand(const struct print_value *value)
{
    uint32_t low_bits = (uint32_t)value->word;
    float single;
    double number;

    memcpy(&single, &low_bits, sizeof(single));
    memcpy(&number, &value->word, sizeof(number));
    return value->type->size == sizeof(single) ? single : number;
}

static void convert_float(struct print_context *context, const struct conversion *conversion)
{
    static const char flag_letters[] = "-+ #0"; /* in the order of their bits */
    const struct text_field *field = &conversion->field;
    char format[16] = "%";
    size_t size = 1;

    for (size_t i = 0; flag_letters[i]; i++) {
        if (field->flags & (1U << i))
            format[size++] = flag_letters[i];
    }
    memcpy(format + size, "*.*", sizeof("*.*"));
    format[size + 3] = conversion->piece->conversion;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    buffer_printf(context->out, format, (int)field->width,
                  field->precision ? (int)field->precision : DEFAULT_FLOAT_PRECISION,
                  float_operand(conversion->value));
#pragma GCC diagnostic pop
}

static void (*const converters[128])(struct print_context *, const struct conversion *) = {
    ['a'] = convert_address,  ['A'] = convert_address,  ['c'] = convert_character,
    ['C'] = convert_quoted,   ['d'] = convert_decimal,  ['e'] = convert_float,
    ['E'] = convert_float,    ['f'] = convert_float,    ['g'] = convert_float,
    ['G'] = convert_float,    ['i'] = convert_signed,   ['k'] = convert_stack,
    ['o'] = convert_unsigned, ['p'] = convert_pointer,  ['s'] = convert_string,
    ['S'] = convert_quoted,   ['T'] = convert_time,     ['u'] = convert_unsigned,
    ['x'] = convert_unsigned, ['X'] = convert_unsigned, ['Y'] = convert_time,
};

struct operands {
    const struct print_value *next, *end;
};

static int64_t take_number(struct operands *operands)
{
    return operands->next < operands->end ? (int32_t)(operands->next++)->word : 0;
}

static inline struct text_field take_field(const struct d_format_piece *piece,
                                           struct operands *operands)
{
    int64_t width = MAX_OF(piece->width, 0), precision = piece->precision;
    uint32_t flags = piece->flags;

    if (UNLIKELY(flags & D_FORMAT_DYNAMIC_WIDTH)) {
        width = take_number(operands);
        flags |= width < 0 ? D_FORMAT_LEFT : 0;
        width = width < 0 ? -width : width;
    }
    if (UNLIKELY(flags & D_FORMAT_DYNAMIC_PRECISION))
        precision = take_number(operands);
    return (struct text_field){flags, (size_t)MIN_OF(width, MAX_WIDTH),
                               (size_t)MIN_OF(MAX_OF(precision, 0), MAX_WIDTH)};
}

static void convert_cell(struct print_context *context, struct conversion conversion,
                         const struct aggregate_cell *cell)
{
    if (aggregation_bucket_count(cell->aggregation) > 0) {
        text_histogram(context, cell);
        return;
    }

    struct print_value value = {.type = &int64_type, .word = (uint64_t)aggregate_cell_value(cell)};
    struct d_format_piece piece = *conversion.piece;
    piece.size = 0; /* a value has 64 bits, whatever the format says */
    conversion.piece = &piece;
    conversion.value = &value;
    converters[(size_t)piece.conversion](context, &conversion);
}

/* Whether write_quickly() can take the piece. `value` is NULL if there is none left. */
static inline bool is_usual(const struct d_format_piece *piece, const struct print_value *value,
                            bool is_terminal)
{
    if (piece->text_size > DIGITS_MAX_WIDTH)
        return false;
    if (!piece->conversion)
        return true;
    if (!value || (piece->flags & ~(uint32_t)(D_FORMAT_LEFT | D_FORMAT_ZERO)) ||
        piece->precision > 0 || piece->width > DIGITS_MAX_WIDTH || piece->size)
        return false;
    if (piece->conversion == 's')
        return value->size <= DIGITS_MAX_WIDTH && !is_terminal &&
               value->type->kind == D_TYPE_STRING;
    /* A negative word has bits that a small type lacks, and only %d makes nothing of them. */
    return piece->conversion == 'd' || ((piece->conversion == 'x' || piece->conversion == 'u') &&
                                        ((int64_t)value->word >= 0 || value->type->size == 8));
}

static inline char *write_quickly(char *at, const struct d_format_piece *piece,
                                  const struct print_value *value)
{
    size_t width = (size_t)MAX_OF(piece->width, 0);
    size_t right_width = piece->flags & D_FORMAT_LEFT ? 0 : width;
    char *start = digits_copy(at, piece->text, piece->text_size);

    if (!piece->conversion)
        return start;
    if (piece->conversion == 's') {
        at = digits_copy(digits_pad(start, ' ', right_width, value->size), value->bytes,
                         value->size);
    } else {
        bool is_negative =
            (int64_t)value->word < 0 && piece->conversion == 'd' && value->type->is_signed;
        at = digits_number(start, is_negative ? -value->word : value->word, is_negative,
                           piece->conversion == 'x', right_width,
                           piece->flags & D_FORMAT_ZERO ? '0' : ' ');
    }
    return digits_pad(at, ' ', width, (size_t)(at - start));
}

/* Takes pieces for as long as they are usual ones and there is room. Gives the first one left. */
static const struct d_format_piece *write_usual(struct print_context *context,
                                                const struct d_format_piece *piece,
                                                const struct d_format_piece *end,
                                                struct operands *operands)
{
    enum {
        PIECE_ROOM = DIGITS_MAX_WIDTH + DIGITS_ROOM,
        PIECES_AT_ONCE = 32
    };
    const struct print_value *value = operands->next, *last_value = operands->end;
    char *start = buffer_reserve(context->out, (size_t)PIECES_AT_ONCE * PIECE_ROOM), *at = start;
    bool is_terminal = context->is_terminal;

    if (!start)
        return piece;
    end = piece + MIN_OF(end - piece, PIECES_AT_ONCE);
    for (; piece < end && is_usual(piece, value != last_value ? value : NULL, is_terminal);
         piece++) {
        at = write_quickly(at, piece, value);
        if (piece->conversion)
            value++;
    }
    operands->next = value;
    context->out->size += (size_t)(at - start);
    return piece;
}

void text_format_row(struct print_context *context, const struct d_format *format,
                     const struct print_value *keys, size_t key_count,
                     const struct aggregate_cell *cells, size_t cell_count)
{
    const struct d_format_piece *piece = format->pieces, *end = piece + format->piece_count;
    struct operands operands = {keys, key_count ? keys + key_count : keys};
    size_t column = 0;

    for (; piece < end && (piece = write_usual(context, piece, end, &operands)) < end; piece++) {
        buffer_add(context->out, piece->text, piece->text_size);
        if (!piece->conversion)
            continue;

        struct conversion conversion = {piece, take_field(piece, &operands), NULL};
        if ((piece->flags & D_FORMAT_AGGREGATE) && cell_count > 0) {
            convert_cell(context, conversion, &cells[column]);
            column += column + 1 < cell_count;
        } else if (operands.next != operands.end) {
            conversion.value = operands.next++;
            converters[(size_t)piece->conversion](context, &conversion);
        }
    }
}

void print_formatted(struct print_context *context, const struct d_format *format,
                     const struct print_value *values, size_t count)
{
    text_format_row(context, format, values, count, NULL, 0);
}
