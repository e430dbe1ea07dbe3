/* The top level of a program: probe descriptions, predicates and statements. */
#include <ctype.h>

#include "dlang/syntax/macros.h"
#include "dlang/syntax/parser.h"

static const struct d_syntax *parse_statement(struct d_parser *parser);

/* block: { (statement | ;)* } */
static const struct d_syntax *parse_block(struct d_parser *parser)
{
    uint32_t start = d_take(parser).where.offset;
    struct d_syntax_list list = {0};
    while (d_peek(parser)->kind != '}' && d_peek(parser)->kind != TOKEN_END) {
        if (!d_accept(parser, ';'))
            d_syntax_append(parser, &list, parse_statement(parser));
    }
    d_expect(parser, '}');
    return d_syntax_finish(parser, SYNTAX_BLOCK, start, &list);
}

/* if: if ( expression ) statement (else statement)? */
static const struct d_syntax *parse_if(struct d_parser *parser)
{
    uint32_t start = d_take(parser).where.offset;
    const struct d_syntax *parts[3] = {NULL};
    parts[0] = d_expect(parser, '(') ? d_parse_expression(parser) : NULL;
    parts[1] = d_expect(parser, ')') ? parse_statement(parser) : NULL;
    parts[2] = d_accept(parser, TOKEN_ELSE) ? parse_statement(parser) : NULL;
    return d_syntax_new(parser, SYNTAX_IF, start, parts, parts[2] ? 3 : 2);
}

/* statement: block | if | expression ; where the last of a block needs no semicolon */
static const struct d_syntax *parse_statement(struct d_parser *parser)
{
    int kind = d_peek(parser)->kind;
    if (kind != '{' && kind != TOKEN_IF) {
        const struct d_syntax *expression = d_parse_expression(parser);
        if (d_peek(parser)->kind == TOKEN_END)
            return d_syntax_error(parser, "'}'");
        return d_peek(parser)->kind == '}' || d_expect(parser, ';') ? expression : NULL;
    }
    if (!d_enter(parser->compiler, d_peek(parser)->where))
        return NULL;
    const struct d_syntax *statement = kind == '{' ? parse_block(parser) : parse_if(parser);
    d_leave(parser->compiler);
    return statement;
}

static size_t description_size(const char *text)
{
    size_t size = 0;
    while (text[size] && isascii(text[size]) &&
           (isalnum((unsigned char)text[size]) || strchr("-$:_.?*\\[]!`+@~^", text[size])))
        size++;
    return size;
}

/* The field that a description's last word fills: -m vmlinux names a module. */
static size_t last_field(char flag)
{
    const char *flags = "Pmf", *found = strchr(flags, flag);
    return found ? (size_t)(found - flags) : 3;
}

static bool split_description(struct d_parser *parser, char *text,
                              struct d_description *description)
{
    const char *fields[4] = {"", "", "", ""};
    size_t last = last_field(parser->lexer.text->flag);
    for (size_t field = last;; field--) {
        char *colon = strrchr(text, ':');
        fields[field] = colon ? colon + 1 : text;
        if (!colon)
            break;
        if (field == 0)
            return d_refuse(parser->compiler, description->where, "D_PDESC_INVAL",
                            "this description has too many colons for %.*s",
                            (int)(size_t[]){8, 15, 24, 29}[last], "provider:module:function:name");
        *colon = '\0';
    }
    description->provider = fields[0];
    description->module = fields[1];
    description->function = fields[2];
    description->name = fields[3];
    description->text =
        d_print(parser->compiler, "%s:%s:%s:%s", fields[0], fields[1], fields[2], fields[3]);
    return description->text != NULL;
}

static bool number_description(struct d_parser *parser, const char *text,
                               struct d_description *description)
{
    unsigned long long id = strtoull(text, NULL, 10);
    if (!*text || text[strspn(text, "0123456789")] || id == 0 || id > UINT32_MAX)
        return d_refuse(parser->compiler, description->where, "D_PDESC_INVAL",
                        "'%s' is not a probe's ID", text);
    *description = (struct d_description){"", "", "", "", (uint32_t)id, text, description->where};
    return true;
}

static bool parse_description(struct d_parser *parser, struct d_description *description)
{
    struct d_lexer *lexer = &parser->lexer;
    if (!d_lexer_skip(lexer))
        return false;
    uint32_t start = lexer->offset;
    lexer->offset += (uint32_t)description_size(lexer->text->text + start);
    if (lexer->offset == start)
        return d_syntax_error(parser, "a probe description") != NULL;
    parser->taken_end = lexer->offset;
    *description = (struct d_description){.where = d_lexer_span(lexer, start)};
    char *text = d_expand_macros(parser->compiler, description->where);
    if (!text)
        return false;
    if (lexer->text->flag == 'i' ||
        (*text && !text[strspn(text, "0123456789")] && last_field(lexer->text->flag) == 3))
        return number_description(parser, text, description);
    return split_description(parser, text, description);
}

static bool parse_descriptions(struct d_parser *parser, struct d_clause *clause)
{
    VECTOR(struct d_description) descriptions = {0};
    struct d_description description;
    while (parse_description(parser, &description) &&
           D_PUSH(parser->compiler, &descriptions, description) && d_accept(parser, ','))
        continue;
    clause->descriptions = D_KEEP_ITEMS(parser->compiler, &descriptions);
    clause->description_count = (uint32_t)descriptions.count;
    VECTOR_FREE(&descriptions);
    return !parser->compiler->failed;
}

static const struct d_syntax *parse_predicate(struct d_parser *parser)
{
    parser->in_predicate = true;
    const struct d_syntax *predicate = d_parse_expression(parser);
    parser->in_predicate = false;
    return d_expect(parser, '/') ? predicate : NULL;
}

/* clause: description (, description)* (/ expression /)? block, which the last one may leave out */
static bool parse_clause(struct d_parser *parser)
{
    struct d_compiler *compiler = parser->compiler;
    struct d_parsed_clause parsed = {.clause.source = compiler->program.source_count};
    uint32_t start = parser->lexer.offset;
    if (!parse_descriptions(parser, &parsed.clause))
        return false;
    if (d_accept(parser, '/'))
        parsed.predicate = parse_predicate(parser);
    if (d_peek(parser)->kind == '{')
        parsed.body = parse_block(parser);
    else if (d_peek(parser)->kind == TOKEN_END)
        parsed.body = d_syntax_new(parser, SYNTAX_BLOCK, parser->taken_end, NULL, 0);
    else
        d_syntax_error(parser, parsed.predicate
                                   ? "'{'"
                                   : "',', a /predicate/ or '{' after the probe description");
    parsed.clause.where = d_since(parser, start);
    if (parser->lexer.text->flag == 'L')
        return d_refuse(compiler, parsed.clause.where, "D_LIB_CLAUSE",
                        "a library cannot have clauses");
    return parsed.body && D_PUSH(compiler, &compiler->parsed, parsed);
}

/* Only a declaration can have a second word straight after its first. */
static bool starts_with_kernel_type(struct d_parser *parser)
{
    struct d_parser ahead = *parser;
    ahead.lexer.obeyed = UINT32_MAX;
    struct d_token first = d_take(&ahead);
    int second = d_peek(&ahead)->kind;
    return (second == TOKEN_NAME || second == '*') && d_try_kernel_typedef(parser, &first);
}

static bool has_declaration_ahead(struct d_parser *parser)
{
    const char *text = parser->lexer.text->text + parser->lexer.offset;
    size_t word = d_identifier_size(text), size = description_size(text);
    if (word == 0 || (size > word && (text[word] != '*' || memchr(text, ':', size))))
        return false;
    const struct d_name *name = d_name_of(parser->compiler, text, word);
    if (!name || !strchr("nsL", parser->lexer.text->flag))
        return false;
    if (name->type || (name->keyword >= TOKEN_VOID && name->keyword <= TOKEN_TRANSLATOR))
        return true;
    return size == word && starts_with_kernel_type(parser);
}

/* program: (declaration | clause | ;)* */
bool d_parse_text(struct d_compiler *compiler, const struct d_text *text)
{
    struct d_parser parser = d_parser_for(compiler, text);
    while (d_lexer_skip(&parser.lexer) && parser.lexer.offset < text->size) {
        if (text->text[parser.lexer.offset] == ';')
            d_take(&parser);
        else if (has_declaration_ahead(&parser))
            d_parse_declaration(&parser);
        else
            parse_clause(&parser);
    }
    return !compiler->failed;
}
