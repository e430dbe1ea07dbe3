/* Format strings, and whether their operands suit them. */
#include <ctype.h>

#include "dlang/check/terms.h"

enum {
    MAX_WIDTH = 1 << 16
};

struct reader {
    struct d_compiler *compiler;
    struct d_location where;
    const char *next;
};

static bool refuse_format(struct reader *reader, const char *why)
{
    return d_refuse(reader->compiler, reader->where, "D_SYNTAX", "this format %s", why);
}

static void read_flags(struct reader *reader, struct d_format_piece *piece)
{
    static const char flags[] = "-+ #0'@"; /* in the order of enum d_format_flag */
    for (const char *flag; *reader->next && (flag = strchr(flags, *reader->next)); reader->next++)
        piece->flags |= 1U << (flag - flags);
}

static bool read_width(struct reader *reader, struct d_format_piece *piece, int32_t *width,
                       uint32_t dynamic)
{
    if (*reader->next == '*' || *reader->next == '?') {
        if (*reader->next++ == '*')
            piece->flags |= dynamic;
        else
            *width = 16;
    } else if (isdigit((unsigned char)*reader->next)) {
        for (*width = 0; isdigit((unsigned char)*reader->next) && *width <= MAX_WIDTH;
             reader->next++)
            *width = *width * 10 + (*reader->next - '0');
    }
    return *width <= MAX_WIDTH || refuse_format(reader, "has a width or precision above 65536");
}

static void read_size(struct reader *reader, struct d_format_piece *piece)
{
    for (int i = 0; i < 2 && *reader->next && strchr("hlLzj", *reader->next); i++)
        piece->size = *reader->next++ != 'h' ? 8 : piece->size == 2 ? 1 : 2;
}

/* conversion: % flags width? (. precision?)? @? size? @? LETTER */
static bool read_conversion(struct reader *reader, struct d_format_piece *piece)
{
    read_flags(reader, piece);
    if (!read_width(reader, piece, &piece->width, D_FORMAT_DYNAMIC_WIDTH))
        return false;
    if (*reader->next == '.') {
        reader->next++;
        piece->precision = *reader->next == '*' ? -1 : 0;
        if (!read_width(reader, piece, &piece->precision, D_FORMAT_DYNAMIC_PRECISION))
            return false;
    }
    read_flags(reader, piece);
    read_size(reader, piece);
    read_flags(reader, piece);
    if (!*reader->next)
        return refuse_format(reader, "ends inside a conversion; write %% for a percent sign");
    piece->conversion = *reader->next++;
    if (strchr("aAcCdeEfgGikopsSTuxXY", piece->conversion))
        return true;
    return d_refuse(reader->compiler, reader->where, "D_SYNTAX",
                    "this format has a conversion that ends in '%c', which D does not know",
                    piece->conversion);
}

static bool read_piece(struct reader *reader, struct d_format_piece *piece, char *text)
{
    *piece = (struct d_format_piece){.text = text, .width = -1, .precision = -1};
    while (*reader->next && (reader->next[0] != '%' || reader->next[1] == '%')) {
        text[piece->text_size++] = *reader->next;
        reader->next += *reader->next == '%' ? 2 : 1;
    }
    if (!*reader->next)
        return true;
    reader->next++;
    return read_conversion(reader, piece);
}

const struct d_format *d_parse_format(struct d_compiler *compiler, const struct d_term *text)
{
    struct reader reader = {compiler, text->node.where, text->node.text};
    size_t size = strlen(reader.next);
    for (size_t left = size / 16; left > 0 && d_step(compiler, reader.where);)
        left--;
    char *room = d_allocate(compiler, size + 1, 1);
    VECTOR(struct d_format_piece) pieces = {0};
    struct d_format_piece piece;
    while (room && *reader.next && read_piece(&reader, &piece, room) &&
           D_PUSH(compiler, &pieces, piece))
        room += piece.text_size + 1;
    struct d_format format = {text->node.text, D_KEEP_ITEMS(compiler, &pieces),
                              (uint32_t)pieces.count};
    VECTOR_FREE(&pieces);
    return compiler->failed ? NULL : d_keep(compiler, &format, sizeof(format));
}

static bool suits(char conversion, const struct d_type *type)
{
    bool is_stack = type->kind == D_TYPE_STACK || type->kind == D_TYPE_USER_STACK;
    if (conversion == 's' || conversion == 'S')
        return type->kind == D_TYPE_STRING;
    if (conversion == 'k')
        return is_stack;
    if (strchr("eEfgG", conversion))
        return type->kind == D_TYPE_FLOAT && type->size <= 8;
    return d_type_is_scalar(type) ||
           (strchr("aA", conversion) && d_type_is_handle(type) && !is_stack);
}

static bool refuse_type(struct d_compiler *compiler, struct d_location where, char conversion,
                        const struct d_type *type)
{
    const char *advice = "";
    if (conversion == 's' && d_type_is_scalar(type))
        advice = "; copyinstr() reads a process's string, and stringof() the kernel's";
    else if (type->kind == D_TYPE_STRING)
        advice = "; use %s";
    else if (d_type_is_handle(type))
        advice = type->kind <= D_TYPE_USER_STACK ? "; use %k"
                 : type->kind <= D_TYPE_MODULE   ? "; use %a"
                                                 : "; use %A";
    return d_refuse(compiler, where, "D_PRINTF_ARG_TYPE", "%%%c cannot print %s%s", conversion,
                    type->name, advice);
}

struct operands {
    struct d_compiler *compiler;
    const struct d_syntax *call;
    struct d_term **next, **end;
};

static bool match_width(struct operands *operands)
{
    struct d_compiler *compiler = operands->compiler;
    if (operands->next == operands->end)
        return d_refuse(compiler, operands->call->where, "D_PRINTF_DYN_PROTO",
                        "the format has a * with no argument for it");
    struct d_term **operand = operands->next++;
    if (!d_has_kind(*operand, D_TYPE_INTEGER))
        return d_refuse(compiler, (*operand)->node.where, "D_PRINTF_DYN_TYPE",
                        "a * takes an integer, not %s", (*operand)->node.type->name);
    *operand = d_convert_scalar(compiler, *operand, d_basic(compiler, D_INT));
    return *operand != NULL;
}

static bool match_value(struct operands *operands, char conversion)
{
    struct d_compiler *compiler = operands->compiler;
    if (operands->next == operands->end)
        return d_refuse(compiler, operands->call->where, "D_PRINTF_ARG_PROTO",
                        "the format has a %%%c with no argument for it", conversion);
    struct d_term **operand = operands->next++;
    if ((conversion == 's' || conversion == 'S') && d_type_is_text((*operand)->node.type))
        *operand = d_to_string(compiler, *operand);
    else if (d_has_kind(*operand, D_TYPE_ARRAY) || conversion == 'p')
        *operand = d_decay(compiler, *operand);
    if (!*operand)
        return false;
    struct d_node *node = &(*operand)->node;
    if (!suits(conversion, node->type))
        return refuse_type(compiler, node->where, conversion, node->type);
    if (node->type->kind == D_TYPE_FLOAT)
        node->type = d_basic(compiler, node->type->size == 4 ? D_UNSIGNED_INT : D_UNSIGNED_LONG);
    return true;
}

bool d_match_format(struct d_compiler *compiler, const struct d_syntax *call,
                    const struct d_format *format, struct d_term **terms, uint32_t count)
{
    struct operands operands = {compiler, call, terms, terms + count};
    for (const struct d_format_piece *piece = format->pieces;
         piece < format->pieces + format->piece_count; piece++) {
        if (piece->flags & D_FORMAT_AGGREGATE)
            return d_refuse(compiler, call->where, "D_PRINTF_AGG_CONV", "%%@ belongs in printa()");
        if (((piece->flags & D_FORMAT_DYNAMIC_WIDTH) && !match_width(&operands)) ||
            ((piece->flags & D_FORMAT_DYNAMIC_PRECISION) && !match_width(&operands)) ||
            (piece->conversion && !match_value(&operands, piece->conversion)))
            return false;
    }
    return operands.next == operands.end ||
           d_refuse(compiler, (*operands.next)->node.where, "D_PRINTF_ARG_EXTRA",
                    "the format has no conversion for this argument");
}

static bool keys_agree(const struct d_type *a, const struct d_type *b)
{
    return (d_type_is_scalar(a) && d_type_is_scalar(b)) || d_types_equal(a, b);
}

static bool check_same_keys(struct d_compiler *compiler, const struct d_aggregation *first,
                            const struct d_node *operand)
{
    const struct d_aggregation *other = operand->aggregation;
    if (other->key_count != first->key_count)
        return d_refuse(compiler, operand->where, "D_PRINTA_AGGKEY",
                        "@%s and @%s have different numbers of keys", first->name, other->name);
    for (uint32_t i = 0; i < first->key_count; i++) {
        if (!keys_agree(first->key_types[i], other->key_types[i]))
            return d_refuse(compiler, operand->where, "D_PRINTA_AGGPROTO",
                            "key %u is %s in @%s but %s in @%s", i + 1, first->key_types[i]->name,
                            first->name, other->key_types[i]->name, other->name);
    }
    return true;
}

static bool take_width_key(struct d_compiler *compiler, const struct d_node *action,
                           uint32_t *next_key)
{
    const struct d_aggregation *aggregation = action->children[0]->aggregation;
    if (*next_key == aggregation->key_count)
        return d_refuse(compiler, action->where, "D_PRINTF_DYN_PROTO", "@%s has no key for a *",
                        aggregation->name);
    const struct d_type *type = aggregation->key_types[(*next_key)++];
    return type->kind == D_TYPE_INTEGER || d_refuse(compiler, action->where, "D_PRINTF_DYN_TYPE",
                                                    "a * takes an integer, not %s", type->name);
}

static bool check_printa_piece(struct d_compiler *compiler, const struct d_node *action,
                               const struct d_format_piece *piece, uint32_t *next_key)
{
    const struct d_aggregation *aggregation = action->children[0]->aggregation;
    const struct d_type *type = d_basic(compiler, D_LONG);
    if (((piece->flags & D_FORMAT_DYNAMIC_WIDTH) && !take_width_key(compiler, action, next_key)) ||
        ((piece->flags & D_FORMAT_DYNAMIC_PRECISION) &&
         !take_width_key(compiler, action, next_key)))
        return false;
    if (!(piece->flags & D_FORMAT_AGGREGATE)) {
        if (*next_key == aggregation->key_count)
            return d_refuse(compiler, action->where, "D_PRINTF_ARG_PROTO",
                            "@%s has no key for %%%c; its value is printed by %%@d",
                            aggregation->name, piece->conversion);
        type = aggregation->key_types[(*next_key)++];
    }
    return suits(piece->conversion, type) ||
           refuse_type(compiler, action->where, piece->conversion, type);
}

bool d_check_printa(struct d_compiler *compiler, const struct d_node *action)
{
    for (uint32_t i = 1; i < action->child_count; i++) {
        if (!check_same_keys(compiler, action->children[0]->aggregation, action->children[i]))
            return false;
    }
    uint32_t next_key = 0;
    for (uint32_t i = 0; action->format && i < action->format->piece_count; i++) {
        const struct d_format_piece *piece = &action->format->pieces[i];
        if (piece->conversion && !check_printa_piece(compiler, action, piece, &next_key))
            return false;
    }
    return true;
}
