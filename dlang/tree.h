/*
 * The typed tree that back ends run.
 *
 * Inlines, translators, macros, sizeof and casts are gone, and constants are folded. Every
 * conversion is a node, so an operator's operands already have the type that it works in.
 * Children run from first to last, except where a kind says otherwise. A subtree has one parent.
 */
#ifndef DLANG_TREE_H
#define DLANG_TREE_H

#include "dlang/builtins.h"
#include "dlang/diagnostic.h"
#include "dlang/format.h"
#include "dlang/types.h"

/* No tree is deeper, so back ends may recurse. */
enum {
    D_MAX_DEPTH = 1000
};

enum d_storage {
    D_GLOBAL,
    D_THREAD, /* self-> */
    D_CLAUSE, /* this-> */
    D_STORAGE_COUNT
};

struct d_variable {
    const char *name; /* without self-> or this-> */
    enum d_storage storage;
    uint32_t index;            /* dense within its storage class, associative arrays included */
    const struct d_type *type; /* of the value */
    const struct d_type *const *key_types;
    uint32_t key_count; /* not 0 for an associative array */
    struct d_location where;
};

struct d_aggregation {
    const char *name; /* without the @; "" for the anonymous one */
    uint32_t index;   /* dense, in order of first mention */
    enum d_aggregating_function function;
    const struct d_type *const *key_types;
    uint32_t key_count;
    struct {
        int64_t low, high, step;
    } linear; /* lquantize() */
    struct {
        int64_t factor, low, high, steps;
    } log_linear;      /* llquantize() */
    double percentile; /* from 0 to 100 */
    struct d_location where;
};

enum d_operator {
    D_OP_NEGATE,
    D_OP_COMPLEMENT,
    D_OP_NOT,

    D_OP_ADD,
    D_OP_SUBTRACT,
    D_OP_MULTIPLY,
    D_OP_DIVIDE,
    D_OP_REMAINDER,
    D_OP_BIT_AND,
    D_OP_BIT_OR,
    D_OP_BIT_XOR,
    D_OP_SHIFT_LEFT,
    D_OP_SHIFT_RIGHT,

    D_OP_EQUAL,
    D_OP_NOT_EQUAL,
    D_OP_LESS,
    D_OP_LESS_EQUAL,
    D_OP_GREATER,
    D_OP_GREATER_EQUAL,

    D_OP_AND,
    D_OP_OR,
    D_OP_XOR,
};

/* Children are shown in brackets. "Place" marks the kinds that can be assigned to. */
enum d_node_kind {
    D_NODE_INTEGER,   /* `integer`. With a string, struct or handle type it is 0: the NULL value */
    D_NODE_STRING,    /* `text`, not yet cut to strsize */
    D_NODE_BUILTIN,   /* `builtin` */
    D_NODE_ARGUMENT,  /* arg`integer`, an int64_t; args[N] is a conversion of it */
    D_NODE_FACT,      /* the probe's field named `text`, such as "args[0]->b_bcount" */
    D_NODE_FILE_FACT, /* [descriptor]: the member `text` of fds[descriptor] */
    D_NODE_KERNEL_SYMBOL, /* the address `integer` of the kernel variable `text` */

    D_NODE_VARIABLE, /* place. [keys...] of `variable` */
    D_NODE_MEMBER,   /* place. [block]: `access` within a value that D holds itself */
    D_NODE_ELEMENT,  /* place. [array or string that D holds, int64_t index]; faults out of range */
    D_NODE_LOAD,     /* place. [pointer]: `access` in scratch, D's own or kernel memory */
    D_NODE_ADDRESS,  /* [block that D holds, or a member or element of one]: a pointer to it */

    D_NODE_CONVERT,   /* [scalar]: to another scalar type, by d_type_wrap() */
    D_NODE_TO_STRING, /* [pointer or array]: the text there, up to a NUL or the array's end */
    D_NODE_UNARY,     /* `operation` [scalar] */
    D_NODE_BINARY,    /* `operation` [left, right]: both of one scalar type, or compared strings */
    D_NODE_LOGICAL,   /* `operation` [scalar, scalar]: && and || stop early; yields 0 or 1 */
    D_NODE_CHOICE,    /* [scalar, then, else] */
    D_NODE_SEQUENCE,  /* [first, second]: the comma operator */
    D_NODE_COMPOSE,   /* [one value for each member]: a whole struct, from a translator */
    D_NODE_CALL,      /* `subroutine` [operands...] */
    D_NODE_ASSIGN,    /* [place, value of its type]; the value runs first */
    D_NODE_UPDATE,    /* [place, value]: place = place `operation` value, in the value's type */

    D_NODE_AGGREGATION, /* `aggregation`, as an action's operand */

    /* Statements, of type void. Any expression can be a statement too, and prints nothing. */
    D_NODE_ACTION,    /* `action` [operands...], with `format` or NULL */
    D_NODE_AGGREGATE, /* `aggregation` [keys..., int64_t value unless count(), [increment]] */
    D_NODE_IF,        /* [scalar, block, block]; also a ?: with an action in an arm */
    D_NODE_BLOCK,     /* [statements...] */
};

struct d_access {
    uint32_t offset;
    uint8_t bit_offset, bit_width; /* as in struct d_member */
};

struct d_node {
    enum d_node_kind kind;
    const struct d_type *type;
    struct d_location where;
    const struct d_node *const *children;
    uint32_t child_count;
    uint32_t action_number; /* of a statement: its position in the clause, from 1 */
    uint32_t depth;

    uint64_t integer;
    const char *text;
    union {
        enum d_builtin_variable builtin;
        enum d_subroutine subroutine;
        enum d_operator operation;
        enum d_action action;
        struct d_access access;
        const struct d_variable *variable;
        const struct d_aggregation *aggregation;
    };
    const struct d_format *format;
    bool yields_old_value; /* x++ and x-- */
};

/* Visits a node and then its descendants, until `visit` returns false; then it returns false. */
bool d_node_walk(const struct d_node *node, bool (*visit)(void *context, const struct d_node *node),
                 void *context);

/* The table row of a builtin variable, call or action; NULL for other kinds. */
const struct d_builtin *d_node_builtin(const struct d_node *node);

/* As D spells it: "+", "<=". */
const char *d_operator_text(enum d_operator operation);

/*
 * What an operator means for scalars whose type is `operands`; `right` is ignored by unary ones.
 * A shift takes its count modulo 64. Returns false for a division by zero.
 */
bool d_operator_apply(enum d_operator operation, const struct d_type *operands, uint64_t left,
                      uint64_t right, uint64_t *result);

#endif
