#include "analyze/engine/command.h"

struct composition {
    struct buffer *assignments;
    struct buffer command;
    char quote; /* the one that is open at the end of the command, or 0 */
    bool is_escaped;
};

static void add_syntax(struct composition *composition, const char *text, size_t size)
{
    buffer_add(&composition->command, text, size);
    for (size_t i = 0; i < size; i++) {
        char c = text[i];
        if (composition->is_escaped)
            composition->is_escaped = false;
        else if (c == '\\' && composition->quote != '\'')
            composition->is_escaped = true;
        else if (c == composition->quote)
            composition->quote = 0;
        else if ((c == '\'' || c == '"') && composition->quote == 0)
            composition->quote = c;
    }
}

static void add_text(struct composition *composition, uint32_t number, const char *text,
                     size_t size)
{
    struct buffer *assignments = composition->assignments;
    buffer_printf(assignments, "dt_%u='", number);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\'')
            buffer_add_string(assignments, "'\\''");
        else if (text[i] != '\0')
            buffer_add_char(assignments, text[i]);
    }
    buffer_add_string(assignments, "'; ");

    if (composition->quote == '"')
        buffer_printf(&composition->command, "${dt_%u}", number);
    else if (composition->quote == '\'')
        buffer_printf(&composition->command, "'\"${dt_%u}\"'", number);
    else
        buffer_printf(&composition->command, "\"${dt_%u}\"", number);
    composition->is_escaped = false;
}

static bool is_literal(const struct d_node *node)
{
    if (node->kind == D_NODE_CHOICE)
        return is_literal(node->children[1]) && is_literal(node->children[2]);
    return node->kind == D_NODE_STRING;
}

static uint32_t operand_count(const struct d_format_piece *piece)
{
    return 1U + ((piece->flags & D_FORMAT_DYNAMIC_WIDTH) != 0) +
           ((piece->flags & D_FORMAT_DYNAMIC_PRECISION) != 0);
}

static void expand_conversion(struct printer *printer, struct d_format_piece piece,
                              const struct print_value *values, struct buffer *out)
{
    piece.text_size = 0;
    const struct d_format format = {"", &piece, 1};
    out->size = 0;
    printer_expand(printer, &format, values, operand_count(&piece), out);
}

void command_compose(struct printer *printer, const struct d_node *action,
                     const struct print_value *values, struct buffer *out)
{
    struct composition composition = {.assignments = out};
    struct buffer text = {0};
    uint32_t used = 0;
    for (uint32_t i = 0; i < action->format->piece_count; i++) {
        const struct d_format_piece *piece = &action->format->pieces[i];
        add_syntax(&composition, piece->text, piece->text_size);
        if (piece->conversion == 0)
            continue;
        expand_conversion(printer, *piece, values + used, &text);
        used += operand_count(piece);
        if (strchr("diopuxX", piece->conversion) || is_literal(action->children[used - 1]))
            add_syntax(&composition, text.data, text.size);
        else
            add_text(&composition, used, text.data, text.size);
    }
    buffer_add(out, composition.command.data, composition.command.size);
    out->failed |= text.failed || composition.command.failed;
    buffer_free(&text);
    buffer_free(&composition.command);
}
