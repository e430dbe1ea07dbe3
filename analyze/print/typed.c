/* print(): a value with its type and the names of its members. Members that are 0 are left out. */
#include "analyze/print/text.h"

enum {
    MARGIN = 44 /* the width of the CPU, ID and FUNCTION:NAME columns */
};

struct walk {
    struct print_context *context;
    const char *bytes;
    size_t size; /* what may be shown */
    bool is_cut;
};

static void add_value(struct walk *walk, const struct d_member *member, size_t offset,
                      size_t depth);

static uint64_t read_scalar(const struct walk *walk, const struct d_member *member, size_t offset)
{
    const struct d_type *type = member->type;
    uint64_t word = 0;

    for (size_t i = MIN_OF(type->size, sizeof(word)); i-- > 0;)
        word = word << 8 | (unsigned char)walk->bytes[offset + i];
    if (member->bit_width == 0 || member->bit_offset + member->bit_width > 64)
        return d_type_wrap(type, word);
    word <<= 64 - member->bit_offset - member->bit_width;
    return type->is_signed ? (uint64_t)((int64_t)word >> (64 - member->bit_width))
                           : word >> (64 - member->bit_width);
}

static void add_name(struct print_context *context, const char *name)
{
    text_traced(context, name, strlen(name), text_left(0));
}

static const char *enumerator_name(const struct d_type *type, uint64_t word)
{
    for (uint32_t i = 0; i < type->enumerator_count; i++) {
        if (type->enumerators[i].value == (int64_t)word)
            return type->enumerators[i].name;
    }
    return NULL;
}

static void add_scalar(struct print_context *context, const struct d_type *type, uint64_t word)
{
    const char *enumerator = enumerator_name(type, word);

    if (enumerator) {
        add_name(context, enumerator);
    } else if (type->kind != D_TYPE_INTEGER) {
        buffer_add_string(context->out, "0x");
        text_unsigned(context->out, word, 'x', text_left(0));
    } else if (type->is_character && strstr(type->name, "char") && word >= ' ' && word <= '~') {
        buffer_printf(context->out, "'%c'", (int)word);
    } else if (type->is_signed) {
        text_signed(context->out, (int64_t)word, text_left(0));
    } else {
        text_unsigned(context->out, word, 'u', text_left(0));
    }
}

static bool is_zero(const struct walk *walk, const struct d_member *member, size_t offset)
{
    size_t end = MIN_OF(offset + member->type->size, walk->size);

    if (d_type_is_scalar(member->type))
        return read_scalar(walk, member, offset) == 0;
    while (offset < end && walk->bytes[offset] == 0)
        offset++;
    return offset >= end;
}

static void add_cut_mark(struct walk *walk, size_t depth)
{
    buffer_fill(walk->context->out, ' ', MARGIN + depth);
    buffer_add_string(walk->context->out, "...\n");
    walk->is_cut = true;
}

/* One member or element on its line. */
static void add_item(struct walk *walk, const struct d_member *member, size_t offset, size_t depth,
                     bool shows_zero)
{
    struct buffer *out = walk->context->out;
    size_t needed =
        d_type_is_block(member->type) ? MIN_OF(member->type->size, 1) : member->type->size;

    if (offset + needed > walk->size) {
        add_cut_mark(walk, depth);
        return;
    }
    if (!shows_zero && is_zero(walk, member, offset))
        return;
    buffer_fill(out, ' ', MARGIN + depth);
    if (member->name[0]) {
        buffer_add_char(out, '.');
        add_name(walk->context, member->name);
        buffer_add_string(out, " = ");
    }
    add_value(walk, member, offset, depth);
    buffer_add_string(out, ",\n");
}

/* An array of characters ends at its NUL. */
static void add_elements(struct walk *walk, const struct d_type *type, size_t offset, size_t depth)
{
    const struct d_member element = {.name = "", .type = type->target};

    for (uint32_t i = 0; i < type->element_count && element.type->size && !walk->is_cut; i++) {
        size_t at = offset + (size_t)i * element.type->size;
        if (element.type->is_character && strstr(element.type->name, "char") &&
            (at >= walk->size || walk->bytes[at] == '\0'))
            break;
        add_item(walk, &element, at, depth, true);
    }
}

static void add_members(struct walk *walk, const struct d_type *type, size_t offset, size_t depth)
{
    for (uint32_t i = 0; i < type->member_count && !walk->is_cut; i++)
        add_item(walk, &type->members[i], offset + type->members[i].offset, depth, false);
}

static void add_string(struct walk *walk, size_t offset, size_t size)
{
    size = MIN_OF(size, walk->size - offset);
    buffer_add_char(walk->context->out, '"');
    if (size > 0)
        text_quoted(walk->context->out, walk->bytes + offset, strnlen(walk->bytes + offset, size));
    buffer_add_char(walk->context->out, '"');
}

static void add_type(struct print_context *context, const struct d_type *type)
{
    buffer_add_char(context->out, '(');
    /* A type without a tag goes by its keyword alone. */
    if (d_type_is_record(type) && strpbrk(type->name, "({<"))
        add_name(context, type->kind == D_TYPE_UNION ? "union" : "struct");
    else
        add_name(context, type->name);
    buffer_add_char(context->out, ')');
}

static void add_value(struct walk *walk, const struct d_member *member, size_t offset, size_t depth)
{
    const struct d_type *type = member->type;
    struct buffer *out = walk->context->out;
    bool is_array = type->kind == D_TYPE_ARRAY;

    add_type(walk->context, type);
    if (type->kind == D_TYPE_STRING) {
        add_string(walk, offset, type->size);
    } else if (!d_type_is_block(type)) {
        add_scalar(walk->context, type, read_scalar(walk, member, offset));
    } else {
        buffer_add_string(out, is_array ? " [\n" : " {\n");
        (is_array ? add_elements : add_members)(walk, type, offset, depth + 1);
        buffer_fill(out, ' ', MARGIN + depth);
        buffer_add_char(out, is_array ? ']' : '}');
    }
}

void text_typed(struct print_context *context, const struct print_value *value,
                const uint64_t *address)
{
    const struct d_member whole = {.name = "", .type = value->type};
    struct walk walk = {context, value->bytes, value->size, false};

    if (d_type_is_handle(value->type)) {
        text_datum(context, value, 0);
        return;
    }
    if (address) {
        buffer_add_string(context->out, "0x");
        text_unsigned(context->out, *address, 'x', text_left(0));
        buffer_add_string(context->out, " = *\n");
        buffer_fill(context->out, ' ', MARGIN);
    }
    if (d_type_is_block(value->type)) {
        walk.size = MIN_OF(walk.size, (uint64_t)context->options->values[D_OPTION_PRINTSIZE]);
        add_value(&walk, &whole, 0, 0);
    } else {
        add_type(context, value->type);
        add_scalar(context, value->type, value->word);
    }
    buffer_add_char(context->out, '\n');
}
