/* Expressions and statements as written, before names and types are resolved. */
#ifndef DLANG_SYNTAX_SYNTAX_H
#define DLANG_SYNTAX_SYNTAX_H

#include "dlang/compiler.h"

/* Children are shown in brackets. */
enum d_syntax_kind {
    SYNTAX_INTEGER,     /* `integer` of `type` */
    SYNTAX_DECIMAL,     /* `text` */
    SYNTAX_STRING,      /* `text` */
    SYNTAX_NAME,        /* `name` in `storage` */
    SYNTAX_KERNEL_NAME, /* `name` */
    SYNTAX_AGGREGATION, /* `name` */
    SYNTAX_INDEX,       /* [base, keys...] */
    SYNTAX_CALL,        /* `name` [operands...] */
    SYNTAX_DOT,         /* [base] `name` */
    SYNTAX_ARROW,       /* [base] `name` */
    SYNTAX_UNARY,       /* `operation` [operand]; unary plus is D_OP_ADD */
    SYNTAX_DEREFERENCE, /* [pointer] */
    SYNTAX_ADDRESS,     /* [place] */
    SYNTAX_PREFIX,      /* `operation` [place] */
    SYNTAX_POSTFIX,     /* `operation` [place] */
    SYNTAX_CAST,        /* `type` [operand] */
    SYNTAX_SIZEOF,      /* `type`, or [operand] */
    SYNTAX_OFFSETOF,    /* `type` `name` */
    SYNTAX_STRINGOF,    /* [operand] */
    SYNTAX_XLATE,       /* `type` [operand] */
    SYNTAX_BINARY,      /* `operation` [left, right] */
    SYNTAX_CHOICE,      /* [condition, then, else] */
    SYNTAX_ASSIGN,      /* [place, value] */
    SYNTAX_UPDATE,      /* `operation` [place, value] */
    SYNTAX_COMMA,       /* [operands...] */
    SYNTAX_IF,          /* [condition, then, [else]] */
    SYNTAX_BLOCK,       /* [statements...] */
    SYNTAX_KIND_COUNT
};

struct d_syntax {
    enum d_syntax_kind kind;
    enum d_operator operation;
    enum d_storage storage;
    uint32_t child_count;
    const struct d_syntax *const *children;
    struct d_location where;
    struct d_name *name;
    const struct d_type *type;
    union {
        uint64_t integer;
        const char *text;
    };
};

/* Declares what the text declares, and adds its clauses to the compiler's parsed ones. */
bool d_parse_text(struct d_compiler *compiler, const struct d_text *text);

/* The type that `spelling` names in D's syntax. */
const struct d_type *d_parse_type(struct d_compiler *compiler, const char *spelling, size_t size);

#endif
