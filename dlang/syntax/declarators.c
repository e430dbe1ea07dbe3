/* The part of a declaration around the name: `*p`, `a[5]`, `table[string, int]`, `(*f)(void)`. */
#include "dlang/syntax/parser.h"

#include "dlang/check/check.h"
#include "dlang/typing/build.h"

enum {
    MAX_DERIVATIONS = 16
};

enum derivation_kind {
    DERIVE_POINTER,
    DERIVE_ARRAY,
    DERIVE_FUNCTION,
};

/* The derivations from the name outwards, which build the type when taken in reverse. */
struct derivations {
    struct {
        enum derivation_kind kind;
        uint64_t count;
    } items[MAX_DERIVATIONS];
    uint32_t count;
};

static bool add_derivation(struct d_parser *parser, struct derivations *derivations,
                           enum derivation_kind kind, uint64_t count)
{
    if (derivations->count == MAX_DERIVATIONS)
        return d_refuse(parser->compiler, d_peek(parser)->where, "D_NESTING",
                        "a declarator may have at most %d pointers and dimensions",
                        MAX_DERIVATIONS);
    derivations->items[derivations->count].kind = kind;
    derivations->items[derivations->count++].count = count;
    return true;
}

/* parameter: specifiers declarator */
bool d_parse_parameter(struct d_parser *parser, struct d_parameter *parameter)
{
    struct d_specifiers specifiers;
    struct d_declarator declarator;
    if (!d_parse_specifiers(parser, &specifiers))
        return false;
    if (specifiers.storage && specifiers.storage != TOKEN_REGISTER)
        return d_refuse(parser->compiler, specifiers.where, "D_DECL_PARMCLASS",
                        "there can be no storage class here");
    if (!d_parse_declarator(parser, specifiers.type, &declarator))
        return false;
    if (declarator.key_count > 0)
        return d_refuse(parser->compiler, declarator.where, "D_DECL_PROTO_TYPE",
                        "there can be no associative array here");
    *parameter = (struct d_parameter){declarator.name, declarator.type};
    return true;
}

/* type-name: a parameter without a name */
const struct d_type *d_parse_type_name(struct d_parser *parser)
{
    uint32_t start = d_peek(parser)->where.offset;
    struct d_parameter parameter;
    if (!d_parse_parameter(parser, &parameter))
        return NULL;
    if (parameter.name)
        return d_fail(parser->compiler, d_since(parser, start), "D_SYNTAX",
                      "syntax error near \"%s\": expected only a type", parameter.name->text);
    return parameter.type;
}

/* function: ( (parameter | ...) (, (parameter | ...))* ) */
static bool parse_function(struct d_parser *parser)
{
    for (uint32_t i = 0; d_peek(parser)->kind != ')' && (i == 0 || d_expect(parser, ',')); i++) {
        uint32_t start = d_peek(parser)->where.offset;
        struct d_parameter parameter;
        if (d_accept(parser, TOKEN_ELLIPSIS) || !d_parse_parameter(parser, &parameter))
            break;
        if (parameter.type->kind != D_TYPE_VOID)
            continue;
        if (parameter.name)
            d_report(parser->compiler, d_since(parser, start), "D_DECL_PROTO_NAME",
                     "a void parameter cannot have a name");
        if (i > 0 || d_peek(parser)->kind != ')')
            d_report(parser->compiler, d_since(parser, start), "D_DECL_PROTO_VOID",
                     "void must be the only parameter");
    }
    return d_expect(parser, ')');
}

static bool parse_key(struct d_parser *parser, struct d_parameter *key)
{
    struct d_location where = d_peek(parser)->where;
    if (d_peek(parser)->kind == TOKEN_ELLIPSIS)
        return d_refuse(parser->compiler, where, "D_DECL_PROTO_VARARGS",
                        "an associative array has a fixed number of keys");
    if (!d_parse_parameter(parser, key))
        return false;
    if (!d_type_complete(parser->compiler, key->type, where) || key->type->kind == D_TYPE_FLOAT)
        return d_refuse(parser->compiler, d_since(parser, where.offset), "D_DECL_PROTO_TYPE",
                        "a key cannot have the type %s", key->type->name);
    return true;
}

/* keys: parameter (, parameter)* */
static bool parse_keys(struct d_parser *parser, const struct derivations *derivations,
                       struct d_declarator *declarator)
{
    struct d_location where = d_peek(parser)->where;
    if (derivations->count > 0 || declarator->key_count > 0)
        return d_refuse(parser->compiler, where, "D_DECL_DYNOBJ",
                        "an associative array cannot be part of another type");
    VECTOR(struct d_parameter) keys = {0};
    struct d_parameter key;
    while (parse_key(parser, &key) && D_PUSH(parser->compiler, &keys, key) && d_accept(parser, ','))
        continue;
    if (keys.count > D_MAX_KEYS)
        d_report(parser->compiler, where, "D_KEY_COUNT", "there may be at most %d keys",
                 D_MAX_KEYS);
    declarator->keys = D_KEEP_ITEMS(parser->compiler, &keys);
    declarator->key_count = (uint32_t)keys.count;
    VECTOR_FREE(&keys);
    return !parser->compiler->failed;
}

static bool has_keys_ahead(struct d_parser *parser)
{
    const struct d_token *token = d_peek(parser);
    return token->kind == TOKEN_ELLIPSIS || d_token_starts_type(token) ||
           d_try_kernel_typedef(parser, token);
}

/* dimension: [ (keys | constant)? ] */
static bool parse_dimension(struct d_parser *parser, struct derivations *derivations,
                            struct d_declarator *declarator)
{
    if (d_accept(parser, ']')) {
        declarator->lacks_size = true;
        return add_derivation(parser, derivations, DERIVE_ARRAY, 0);
    }
    if (has_keys_ahead(parser))
        return parse_keys(parser, derivations, declarator) && d_expect(parser, ']');
    const struct d_syntax *size = d_parse_assignment(parser);
    int64_t count;
    if (!size)
        return false;
    if (!d_check_constant(parser->compiler, size, &count) || count <= 0)
        return d_refuse(parser->compiler, size->where, "D_DECL_ARRSUB",
                        "an array's size must be a positive integer constant");
    return add_derivation(parser, derivations, DERIVE_ARRAY, (uint64_t)count) &&
           d_expect(parser, ']');
}

static bool has_nested_declarator(struct d_parser *parser)
{
    if (d_peek(parser)->kind != '(')
        return false;
    struct d_lexer ahead = d_look_ahead(parser);
    struct d_token token = d_lexer_next(&ahead);
    return token.kind == '*' || token.kind == '(' ||
           (token.kind == TOKEN_NAME && !token.name->type);
}

static bool parse_derivations(struct d_parser *parser, struct derivations *derivations,
                              struct d_declarator *declarator);

static bool parse_core(struct d_parser *parser, struct derivations *derivations,
                       struct d_declarator *declarator)
{
    if (d_peek(parser)->kind == TOKEN_NAME) {
        declarator->where = d_peek(parser)->where;
        declarator->name = d_take(parser).name;
    } else if (has_nested_declarator(parser)) {
        return d_accept(parser, '(') && parse_derivations(parser, derivations, declarator) &&
               d_expect(parser, ')');
    }
    return true;
}

/* declarator: (* | qualifier)* (NAME | ( declarator ))? (dimension | function)* */
static bool parse_derivations(struct d_parser *parser, struct derivations *derivations,
                              struct d_declarator *declarator)
{
    if (!d_enter(parser->compiler, d_peek(parser)->where))
        return false;
    uint32_t pointers = 0;
    while (d_peek(parser)->kind == '*' || d_peek(parser)->kind == TOKEN_QUALIFIER)
        pointers += d_take(parser).kind == '*';
    for (bool ok = parse_core(parser, derivations, declarator); ok;) {
        if (d_accept(parser, '['))
            ok = parse_dimension(parser, derivations, declarator);
        else
            ok = d_accept(parser, '(') && parse_function(parser) &&
                 add_derivation(parser, derivations, DERIVE_FUNCTION, 0);
    }
    while (pointers-- > 0 && add_derivation(parser, derivations, DERIVE_POINTER, 0))
        continue;
    d_leave(parser->compiler);
    return !parser->compiler->failed;
}

bool d_parse_declarator(struct d_parser *parser, const struct d_type *base,
                        struct d_declarator *declarator)
{
    struct derivations derivations = {.count = 0};
    *declarator = (struct d_declarator){.where = d_peek(parser)->where, .type = base};
    if (!parse_derivations(parser, &derivations, declarator))
        return false;
    for (uint32_t i = derivations.count; i-- > 0 && declarator->type;) {
        if (derivations.items[i].kind == DERIVE_POINTER)
            declarator->type = d_pointer_to(parser->compiler, declarator->type);
        else if (derivations.items[i].kind == DERIVE_ARRAY)
            declarator->type = d_array_of(parser->compiler, declarator->type,
                                          derivations.items[i].count, declarator->where);
        else
            declarator->type = d_basic(parser->compiler, D_FUNCTION);
    }
    return declarator->type != NULL;
}

/* The compiler's own spellings have no place in the program, so their errors carry none. */
const struct d_type *d_parse_type(struct d_compiler *compiler, const char *spelling, size_t size)
{
    struct d_name *name = d_name_of(compiler, spelling, size);
    if (!name || name->spelled_type)
        return name ? name->spelled_type : NULL;
    struct d_text *text = D_NEW(compiler, struct d_text);
    if (!text)
        return NULL;
    *text = (struct d_text){.flag = 'n', .name = "", .text = name->text, .size = (uint32_t)size};
    struct d_parser parser = d_parser_for(compiler, text);
    parser.lexer.obeyed = UINT32_MAX;
    const struct d_type *type = d_parse_type_name(&parser);
    if (d_peek(&parser)->kind != TOKEN_END)
        d_syntax_error(&parser, "only a type");
    name->spelled_type = compiler->failed ? NULL : type;
    return name->spelled_type;
}
