/*
 * Recursive descent. A token is read only when it is looked at, because a probe description obeys
 * other rules than the tokens around it.
 */
#ifndef DLANG_SYNTAX_PARSER_H
#define DLANG_SYNTAX_PARSER_H

#include "dlang/syntax/lexer.h"
#include "dlang/syntax/syntax.h"

struct d_parser {
    struct d_compiler *compiler;
    struct d_lexer lexer;
    struct d_token token;
    bool has_token;
    uint32_t taken_end; /* where the last token that was taken ends */
    bool in_predicate;
};

struct d_syntax_list {
    VECTOR(const struct d_syntax *) nodes;
};

/* parser.c */
struct d_parser d_parser_for(struct d_compiler *compiler, const struct d_text *text);
const struct d_token *d_peek(struct d_parser *parser);
/* A lexer that goes on after the token of d_peek(), for looking further ahead. */
struct d_lexer d_look_ahead(struct d_parser *parser);
struct d_token d_take(struct d_parser *parser);
bool d_accept(struct d_parser *parser, int kind);
bool d_expect(struct d_parser *parser, char kind);
struct d_name *d_expect_name(struct d_parser *parser, const char *what);
/* Reports the next token, where `wanted` should be. Returns NULL. */
void *d_syntax_error(struct d_parser *parser, const char *wanted);
struct d_location d_since(const struct d_parser *parser, uint32_t start);

/* A node from `start` to the last token taken. NULL if any child is. */
struct d_syntax *d_syntax_new(struct d_parser *parser, enum d_syntax_kind kind, uint32_t start,
                              const struct d_syntax *const *children, size_t count);
bool d_syntax_append(struct d_parser *parser, struct d_syntax_list *list,
                     const struct d_syntax *node);
/* The same as d_syntax_new() for a list, which it frees. */
struct d_syntax *d_syntax_finish(struct d_parser *parser, enum d_syntax_kind kind, uint32_t start,
                                 struct d_syntax_list *list);

/* expressions.c */
const struct d_syntax *d_parse_expression(struct d_parser *parser);
const struct d_syntax *d_parse_assignment(struct d_parser *parser);

/* specifiers.c */
struct d_specifiers {
    const struct d_type *type;
    int storage; /* a keyword's token, or 0 */
    bool declares_tag;
    struct d_location where;
};
bool d_token_starts_type(const struct d_token *token);
/* Makes a kernel typedef known by its name. Only call it where nothing but a type can stand. */
bool d_try_kernel_typedef(struct d_parser *parser, const struct d_token *token);
bool d_parse_specifiers(struct d_parser *parser, struct d_specifiers *specifiers);

/* tags.c */
const struct d_type *d_parse_tagged_type(struct d_parser *parser);

/* declarators.c */
struct d_declarator {
    struct d_name *name; /* NULL if abstract */
    struct d_location where;
    const struct d_type *type;
    const struct d_parameter *keys; /* of an associative array */
    uint32_t key_count;
    bool lacks_size; /* an array with empty brackets */
};
bool d_parse_declarator(struct d_parser *parser, const struct d_type *base,
                        struct d_declarator *declarator);
bool d_parse_parameter(struct d_parser *parser, struct d_parameter *parameter);
const struct d_type *d_parse_type_name(struct d_parser *parser);

/* declarations.c */
bool d_parse_declaration(struct d_parser *parser);

#endif
