/* The words at the start of a declaration: `self unsigned long`, `typedef struct {...}`. */
#include "dlang/syntax/parser.h"

#include "dlang/typing/build.h"
#include "dlang/typing/kernel.h"

struct words {
    int base; /* a keyword's token, TOKEN_NAME for any other type, or 0 */
    const struct d_type *named;
    unsigned shorts, longs, signeds, unsigneds;
};

static bool is_name(const struct d_token *token)
{
    return token->kind == TOKEN_NAME || token->kind == TOKEN_KERNEL_NAME;
}

bool d_token_starts_type(const struct d_token *token)
{
    return (token->kind >= TOKEN_VOID && token->kind <= TOKEN_ENUM) ||
           (is_name(token) && token->name->type);
}

bool d_try_kernel_typedef(struct d_parser *parser, const struct d_token *token)
{
    if (!is_name(token) || token->name->meaning != D_MEANS_NOTHING || token->name->slots[D_GLOBAL])
        return false;
    return d_kernel_typedef(parser->compiler, token->name, token->where) != NULL;
}

static bool has_type(const struct words *words)
{
    return words->base || words->shorts || words->longs || words->signeds || words->unsigneds;
}

static bool take_base(struct d_parser *parser, struct words *words, struct d_specifiers *specifiers)
{
    struct d_token token = *d_peek(parser);
    if (words->base) {
        d_report(parser->compiler, token.where, "D_DECL_COMBO",
                 "a second type starts here; is a ';' missing before it?");
        return false;
    }
    words->base = token.kind;
    if (token.kind >= TOKEN_STRUCT) {
        specifiers->declares_tag = true;
        words->named = d_parse_tagged_type(parser);
        return words->named != NULL;
    }
    if (token.kind == TOKEN_STRING_TYPE)
        words->named = d_basic(parser->compiler, D_STRING);
    else if (is_name(&token))
        words->named = token.name->type;
    d_take(parser);
    return true;
}

static bool take_storage(struct d_parser *parser, struct d_specifiers *specifiers)
{
    struct d_token token = d_take(parser);
    if (specifiers->storage)
        return d_refuse(parser->compiler, token.where, "D_DECL_CLASS",
                        "a declaration can have only one storage class");
    specifiers->storage = token.kind;
    return true;
}

static bool take_modifier(struct d_parser *parser, struct words *words)
{
    int kind = d_take(parser).kind;
    words->shorts += kind == TOKEN_SHORT;
    words->longs += kind == TOKEN_LONG;
    words->signeds += kind == TOKEN_SIGNED;
    words->unsigneds += kind == TOKEN_UNSIGNED;
    return true;
}

/* In `self x;` the name is the variable's. Anywhere else, a type must come first. */
static bool is_type_name(struct d_parser *parser, const struct d_specifiers *specifiers)
{
    const struct d_token *token = d_peek(parser);
    if (token->name->type)
        return true;
    struct d_lexer ahead = d_look_ahead(parser);
    int next = d_lexer_next(&ahead).kind;
    return (!specifiers->storage || next == TOKEN_NAME || next == '*') &&
           d_try_kernel_typedef(parser, token);
}

static bool take_word(struct d_parser *parser, struct words *words, struct d_specifiers *specifiers)
{
    const struct d_token *token = d_peek(parser);
    if (token->kind >= TOKEN_SHORT && token->kind <= TOKEN_QUALIFIER)
        return take_modifier(parser, words);
    if (token->kind >= TOKEN_SELF && token->kind <= TOKEN_TYPEDEF)
        return take_storage(parser, specifiers);
    if (token->kind >= TOKEN_VOID && token->kind <= TOKEN_ENUM)
        return take_base(parser, words, specifiers);
    return is_name(token) && !has_type(words) && is_type_name(parser, specifiers) &&
           take_base(parser, words, specifiers);
}

static bool check_modifiers(struct d_compiler *compiler, const struct words *words,
                            struct d_location where)
{
    bool has_sign = words->signeds || words->unsigneds, has_length = words->shorts || words->longs;
    bool is_integer = !words->base || words->base == TOKEN_INT || words->base == TOKEN_CHAR;
    if (words->base == TOKEN_CHAR && has_length)
        return d_refuse(compiler, where, "D_DECL_CHARATTR", "a char cannot be short or long");
    if (words->base == TOKEN_VOID && (has_sign || has_length))
        return d_refuse(compiler, where, "D_DECL_VOIDATTR", "void has no sign or length");
    if (!is_integer && has_sign)
        return d_refuse(compiler, where, "D_DECL_SIGNINT",
                        "only an integer can be signed or unsigned");
    if (!is_integer && has_length &&
        (words->base != TOKEN_DOUBLE || words->shorts || words->longs > 1))
        return d_refuse(compiler, where, "D_DECL_LONGINT", "only an integer can be short or long");
    if ((words->shorts && words->longs) || words->shorts > 1 || words->longs > 2 ||
        words->signeds + words->unsigneds > 1)
        return d_refuse(compiler, where, "D_UNKNOWN", "these words do not make a type");
    return true;
}

static enum d_basic_type basic_type(const struct words *words)
{
    switch (words->base) {
    case TOKEN_VOID:
        return D_VOID;
    case TOKEN_FLOAT:
        return D_FLOAT;
    case TOKEN_DOUBLE:
        return words->longs ? D_LONG_DOUBLE : D_DOUBLE;
    case TOKEN_CHAR:
        return words->unsigneds ? D_UNSIGNED_CHAR : words->signeds ? D_SIGNED_CHAR : D_CHAR;
    default:
        /* Each unsigned type follows its signed one. */
        return (words->shorts ? D_SHORT : D_INT + 2 * words->longs) + words->unsigneds;
    }
}

/* specifiers: (storage-class | qualifier | modifier | type)+ */
bool d_parse_specifiers(struct d_parser *parser, struct d_specifiers *specifiers)
{
    struct words words = {0};
    uint32_t start = d_peek(parser)->where.offset;
    *specifiers = (struct d_specifiers){0};
    while (take_word(parser, &words, specifiers))
        continue;
    specifiers->where = d_since(parser, start);
    if (!has_type(&words) && !specifiers->storage)
        d_syntax_error(parser, "a type");
    if (parser->compiler->failed || !check_modifiers(parser->compiler, &words, specifiers->where))
        return false;
    specifiers->type = words.named ? words.named : d_basic(parser->compiler, basic_type(&words));
    return true;
}
