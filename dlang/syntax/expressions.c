#include "dlang/syntax/parser.h"

static const struct d_syntax *parse_unary(struct d_parser *parser);

static struct d_syntax *wrap(struct d_parser *parser, enum d_syntax_kind kind, uint32_t start,
                             const struct d_syntax *operand)
{
    return d_syntax_new(parser, kind, start, &operand, 1);
}

static const struct d_syntax *with_operation(struct d_syntax *node, enum d_operator operation)
{
    if (node)
        node->operation = operation;
    return node;
}

static const struct d_syntax *with_name(struct d_syntax *node, struct d_name *name,
                                        const struct d_type *type)
{
    if (node) {
        node->name = name;
        node->type = type;
    }
    return node;
}

static const struct d_syntax *parse_leaf(struct d_parser *parser, enum d_syntax_kind kind)
{
    struct d_token token = d_take(parser);
    struct d_syntax *node = d_syntax_new(parser, kind, token.where.offset, NULL, 0);
    if (node && token.text)
        node->text = token.text;
    else if (node)
        node->integer = token.integer;
    return with_name(node, token.name, token.type);
}

/* string: STRING+ */
static const struct d_syntax *parse_string(struct d_parser *parser)
{
    uint32_t start = d_peek(parser)->where.offset;
    struct buffer text = {0};
    while (d_peek(parser)->kind == TOKEN_STRING)
        buffer_add_string(&text, d_take(parser).text);
    if (text.failed)
        d_report_no_memory(parser->compiler);
    const char *kept = d_keep(parser->compiler, text.data, text.size);
    buffer_free(&text);
    struct d_syntax *node = d_syntax_new(parser, SYNTAX_STRING, start, NULL, 0);
    if (node)
        node->text = kept;
    return node;
}

/* scoped-name: (self | this) -> NAME */
static const struct d_syntax *parse_scoped_name(struct d_parser *parser)
{
    struct d_token scope = d_take(parser);
    if (!d_accept(parser, TOKEN_ARROW))
        return d_syntax_error(parser, "'->'; variables are declared outside clauses");
    struct d_name *name = d_expect_name(parser, "a variable's name");
    struct d_syntax *node = d_syntax_new(parser, SYNTAX_NAME, scope.where.offset, NULL, 0);
    if (node)
        node->storage = scope.kind == TOKEN_SELF ? D_THREAD : D_CLAUSE;
    return with_name(node, name, NULL);
}

static const struct d_syntax *parse_parenthesized(struct d_parser *parser)
{
    const struct d_syntax *inner = d_expect(parser, '(') ? d_parse_expression(parser) : NULL;
    return inner && d_expect(parser, ')') ? inner : NULL;
}

/* offsetof: offsetof ( type-name , NAME ) */
static const struct d_syntax *parse_offsetof(struct d_parser *parser)
{
    uint32_t start = d_take(parser).where.offset;
    const struct d_type *type = d_expect(parser, '(') ? d_parse_type_name(parser) : NULL;
    struct d_name *name =
        type && d_expect(parser, ',') ? d_expect_name(parser, "a member's name") : NULL;
    d_expect(parser, ')');
    return with_name(d_syntax_new(parser, SYNTAX_OFFSETOF, start, NULL, 0), name, type);
}

/* xlate: xlate < type-name > ( expression ) */
static const struct d_syntax *parse_xlate(struct d_parser *parser)
{
    uint32_t start = d_take(parser).where.offset;
    const struct d_type *type = d_expect(parser, '<') ? d_parse_type_name(parser) : NULL;
    const struct d_syntax *operand =
        type && d_expect(parser, '>') ? parse_parenthesized(parser) : NULL;
    return with_name(wrap(parser, SYNTAX_XLATE, start, operand), NULL, type);
}

static const struct d_syntax *parse_primary(struct d_parser *parser)
{
    switch (d_peek(parser)->kind) {
    case TOKEN_INTEGER:
        return parse_leaf(parser, SYNTAX_INTEGER);
    case TOKEN_DECIMAL:
        return parse_leaf(parser, SYNTAX_DECIMAL);
    case TOKEN_NAME:
        return parse_leaf(parser, SYNTAX_NAME);
    case TOKEN_KERNEL_NAME:
        return parse_leaf(parser, SYNTAX_KERNEL_NAME);
    case TOKEN_AGGREGATION:
        return parse_leaf(parser, SYNTAX_AGGREGATION);
    case TOKEN_STRING:
        return parse_string(parser);
    case TOKEN_SELF:
    case TOKEN_THIS:
        return parse_scoped_name(parser);
    case TOKEN_OFFSETOF:
        return parse_offsetof(parser);
    case TOKEN_XLATE:
        return parse_xlate(parser);
    case '(':
        return parse_parenthesized(parser);
    default:
        return d_syntax_error(parser, d_token_starts_type(d_peek(parser))
                                          ? "an expression; variables are declared outside clauses"
                                          : "an expression");
    }
}

/* operands: assignment (, assignment)* */
static void parse_operands(struct d_parser *parser, struct d_syntax_list *list)
{
    while (d_syntax_append(parser, list, d_parse_assignment(parser)) && d_accept(parser, ','))
        continue;
}

static const struct d_syntax *parse_index(struct d_parser *parser, uint32_t start,
                                          const struct d_syntax *base)
{
    struct d_syntax_list list = {0};
    if (d_syntax_append(parser, &list, base))
        parse_operands(parser, &list);
    d_expect(parser, ']');
    return d_syntax_finish(parser, SYNTAX_INDEX, start, &list);
}

static const struct d_syntax *parse_call(struct d_parser *parser, uint32_t start,
                                         const struct d_syntax *function)
{
    if (function->kind != SYNTAX_NAME || function->storage != D_GLOBAL)
        return d_fail(parser->compiler, function->where, "D_FUNC_IDENT",
                      "only the name of a function can be called");
    struct d_syntax_list list = {0};
    if (d_peek(parser)->kind != ')')
        parse_operands(parser, &list);
    d_expect(parser, ')');
    return with_name(d_syntax_finish(parser, SYNTAX_CALL, start, &list), function->name, NULL);
}

static const struct d_syntax *parse_member(struct d_parser *parser, enum d_syntax_kind kind,
                                           uint32_t start, const struct d_syntax *base)
{
    struct d_name *name = d_expect_name(parser, "a member's name");
    return with_name(wrap(parser, kind, start, base), name, NULL);
}

/* postfix: primary ( [ operands ] | ( operands? ) | . NAME | -> NAME | ++ | -- )* */
static const struct d_syntax *parse_postfix(struct d_parser *parser)
{
    uint32_t start = d_peek(parser)->where.offset;
    const struct d_syntax *node = parse_primary(parser);
    while (node) {
        enum d_operator operation = d_peek(parser)->operation;
        if (d_accept(parser, '['))
            node = parse_index(parser, start, node);
        else if (d_accept(parser, '('))
            node = parse_call(parser, start, node);
        else if (d_accept(parser, '.'))
            node = parse_member(parser, SYNTAX_DOT, start, node);
        else if (d_accept(parser, TOKEN_ARROW))
            node = parse_member(parser, SYNTAX_ARROW, start, node);
        else if (d_accept(parser, TOKEN_INCREMENT))
            node = with_operation(wrap(parser, SYNTAX_POSTFIX, start, node), operation);
        else
            break;
    }
    return node;
}

/* After "( NAME": whether what follows makes sense only if the name is a type. */
static bool can_only_be_cast(struct d_lexer *ahead, const struct d_name *name)
{
    struct d_token token = d_lexer_next(ahead);
    if (token.kind == '*') {
        while (token.kind == '*')
            token = d_lexer_next(ahead);
        return token.kind == ')';
    }
    if (token.kind != ')')
        return false;
    size_t size = strlen(name->text);
    int next = d_lexer_next(ahead).kind;
    if (next == '-' || next == '&' || next == '*')
        return size > 2 && strcmp(name->text + size - 2, "_t") == 0;
    return (next >= TOKEN_NAME && next <= TOKEN_STRING) || next == TOKEN_SELF ||
           next == TOKEN_THIS || next == '(' || next == '~' || next == '!';
}

/* Whether a type in parentheses comes next. The kernel's types are asked only as a last resort. */
static bool has_type_ahead(struct d_parser *parser)
{
    if (d_peek(parser)->kind != '(')
        return false;
    struct d_lexer ahead = d_look_ahead(parser);
    struct d_token token = d_lexer_next(&ahead);
    if (d_token_starts_type(&token))
        return true;
    if ((token.kind != TOKEN_NAME && token.kind != TOKEN_KERNEL_NAME) ||
        !can_only_be_cast(&ahead, token.name))
        return false;
    return d_try_kernel_typedef(parser, &token);
}

static const struct d_type *parse_type_in_parentheses(struct d_parser *parser)
{
    const struct d_type *type = d_expect(parser, '(') ? d_parse_type_name(parser) : NULL;
    return type && d_expect(parser, ')') ? type : NULL;
}

/* sizeof: sizeof ( type-name ) | sizeof unary */
static const struct d_syntax *parse_sizeof(struct d_parser *parser, uint32_t start)
{
    if (!has_type_ahead(parser))
        return wrap(parser, SYNTAX_SIZEOF, start, parse_unary(parser));
    const struct d_type *type = parse_type_in_parentheses(parser);
    return with_name(d_syntax_new(parser, SYNTAX_SIZEOF, start, NULL, 0), NULL, type);
}

static const struct prefix {
    int token;
    enum d_syntax_kind kind;
    enum d_operator operation;
} prefixes[] = {
    {'-', SYNTAX_UNARY, D_OP_NEGATE},     {'+', SYNTAX_UNARY, D_OP_ADD},
    {'~', SYNTAX_UNARY, D_OP_COMPLEMENT}, {'!', SYNTAX_UNARY, D_OP_NOT},
    {'*', SYNTAX_DEREFERENCE, 0},         {'&', SYNTAX_ADDRESS, 0},
    {TOKEN_STRINGOF, SYNTAX_STRINGOF, 0},
};

static const struct d_syntax *parse_prefixed(struct d_parser *parser, uint32_t start)
{
    enum d_operator operation = d_peek(parser)->operation;
    for (const struct prefix *row = prefixes; row < prefixes + COUNT_OF(prefixes); row++) {
        if (d_accept(parser, row->token))
            return with_operation(wrap(parser, row->kind, start, parse_unary(parser)),
                                  row->operation);
    }
    if (d_accept(parser, TOKEN_INCREMENT))
        return with_operation(wrap(parser, SYNTAX_PREFIX, start, parse_unary(parser)), operation);
    if (d_accept(parser, TOKEN_SIZEOF))
        return parse_sizeof(parser, start);
    if (!has_type_ahead(parser))
        return parse_postfix(parser);
    const struct d_type *type = parse_type_in_parentheses(parser);
    return with_name(wrap(parser, SYNTAX_CAST, start, parse_unary(parser)), NULL, type);
}

/* unary: (- | + | ~ | ! | * | & | ++ | -- | stringof | ( type-name )) unary | sizeof | postfix */
static const struct d_syntax *parse_unary(struct d_parser *parser)
{
    struct d_location where = d_peek(parser)->where;
    if (!d_enter(parser->compiler, where))
        return NULL;
    const struct d_syntax *node = parse_prefixed(parser, where.offset);
    d_leave(parser->compiler);
    return node;
}

/* A slash closes a predicate if nothing that could be a divisor follows it. */
static bool closes_predicate(struct d_parser *parser)
{
    if (!parser->in_predicate || d_peek(parser)->kind != '/')
        return false;
    struct d_lexer ahead = d_look_ahead(parser);
    int next = d_lexer_next(&ahead).kind;
    return next == '{' || next == ';' || next == TOKEN_END;
}

/* 0 if no binary operator comes next. */
static int next_precedence(struct d_parser *parser)
{
    static const int precedences[] = {
        [D_OP_OR] = 1,         [D_OP_XOR] = 2,         [D_OP_AND] = 3,
        [D_OP_BIT_OR] = 4,     [D_OP_BIT_XOR] = 5,     [D_OP_BIT_AND] = 6,
        [D_OP_EQUAL] = 7,      [D_OP_NOT_EQUAL] = 7,   [D_OP_LESS] = 8,
        [D_OP_LESS_EQUAL] = 8, [D_OP_GREATER] = 8,     [D_OP_GREATER_EQUAL] = 8,
        [D_OP_SHIFT_LEFT] = 9, [D_OP_SHIFT_RIGHT] = 9, [D_OP_ADD] = 10,
        [D_OP_SUBTRACT] = 10,  [D_OP_MULTIPLY] = 11,   [D_OP_DIVIDE] = 11,
        [D_OP_REMAINDER] = 11,
    };
    if (!d_peek(parser)->is_binary || closes_predicate(parser))
        return 0;
    return precedences[d_peek(parser)->operation];
}

/* binary: unary (OPERATOR unary)*, for operators that bind at least as tightly as `lowest` */
static const struct d_syntax *parse_binary(struct d_parser *parser, int lowest)
{
    uint32_t start = d_peek(parser)->where.offset;
    const struct d_syntax *left = parse_unary(parser);
    for (int precedence; left && (precedence = next_precedence(parser)) >= lowest;) {
        enum d_operator operation = d_take(parser).operation;
        const struct d_syntax *operands[] = {left, parse_binary(parser, precedence + 1)};
        left = with_operation(d_syntax_new(parser, SYNTAX_BINARY, start, operands, 2), operation);
    }
    return left;
}

static const struct d_syntax *parse_assignment_tail(struct d_parser *parser, uint32_t start,
                                                    const struct d_syntax *left)
{
    struct d_token token = d_take(parser);
    const struct d_syntax *operands[3] = {left};
    if (token.kind == '?') {
        operands[1] = d_parse_expression(parser);
        operands[2] = d_expect(parser, ':') ? d_parse_assignment(parser) : NULL;
        return d_syntax_new(parser, SYNTAX_CHOICE, start, operands, 3);
    }
    operands[1] = d_parse_assignment(parser);
    enum d_syntax_kind kind = token.kind == '=' ? SYNTAX_ASSIGN : SYNTAX_UPDATE;
    return with_operation(d_syntax_new(parser, kind, start, operands, 2), token.operation);
}

/* assignment: binary (? expression : assignment | ASSIGNING-OPERATOR assignment)? */
const struct d_syntax *d_parse_assignment(struct d_parser *parser)
{
    uint32_t start = d_peek(parser)->where.offset;
    const struct d_syntax *node = parse_binary(parser, 1);
    int next = d_peek(parser)->kind;
    if (!node || (next != '?' && next != '=' && next != TOKEN_UPDATE))
        return node;
    if (!d_enter(parser->compiler, d_peek(parser)->where))
        return NULL;
    node = parse_assignment_tail(parser, start, node);
    d_leave(parser->compiler);
    return node;
}

/* expression: operands */
const struct d_syntax *d_parse_expression(struct d_parser *parser)
{
    uint32_t start = d_peek(parser)->where.offset;
    const struct d_syntax *first = d_parse_assignment(parser);
    if (!first || !d_accept(parser, ','))
        return first;
    struct d_syntax_list list = {0};
    if (d_syntax_append(parser, &list, first))
        parse_operands(parser, &list);
    return d_syntax_finish(parser, SYNTAX_COMMA, start, &list);
}
