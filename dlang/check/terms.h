/*
 * The checker turns syntax into terms. A term is a node of the typed tree, together with what the
 * expression around it needs to know and back ends do not.
 *
 * Inlines and translators are expanded by checking their syntax again at each use, in a scope that
 * binds their parameters to the syntax of the operands. So no subtree is ever shared, and a
 * translator's unused members cost nothing and need no facts.
 */
#ifndef DLANG_CHECK_TERMS_H
#define DLANG_CHECK_TERMS_H

#include "dlang/check/check.h"
#include "dlang/typing/build.h"

#define D_FILE_TYPE "fileinfo_t"

struct d_scope {
    const struct d_parameter *parameters;
    const struct d_syntax *const *operands; /* NULL while a definition is checked by itself */
    uint32_t count;
    const struct d_scope *outer; /* where the operands were written */
};

struct d_term {
    struct d_node node;
    bool is_read_only;
    bool is_narrowed; /* the conversion to int of a result that was worked out in 64 bits */

    /* A pointer to a standard struct, or such a struct: how its members' facts begin. */
    const char *fact;
    /* Not a value yet: the result of xlate, whose members come from this. */
    const struct d_translator *translator;
    const struct d_scope *translator_scope;
    /* Not a value yet: fds[descriptor]. */
    struct d_term *descriptor;
};

struct d_argument_types {
    uint32_t probe_count;
    uint32_t fewest; /* arguments that every probe has */
    const char *shortest_probe;
    struct {
        const char *type, *other_type; /* the second is set if the probes disagree */
    } items[16];
};

struct d_clause_state {
    const struct d_clause *clause;
    uint32_t action_count;
    bool has_commit, has_speculate, has_data, has_aggregation;
    bool is_trying_predicate, needs_body_first;
};

/* nodes.c. A node is NULL if any of its children is. */
struct d_term *d_term_new(struct d_compiler *compiler, enum d_node_kind kind,
                          const struct d_type *type, struct d_location where,
                          struct d_term *const *children, size_t count);
#define D_TERM(compiler, kind, type, where, ...)                              \
    d_term_new(compiler, kind, type, where, (struct d_term *[]){__VA_ARGS__}, \
               sizeof((struct d_term *[]){__VA_ARGS__}) / sizeof(struct d_term *))
struct d_term *d_integer(struct d_compiler *compiler, const struct d_type *type, uint64_t value,
                         struct d_location where);
/* Both operands have one scalar type. Folds constants. */
struct d_term *d_binary(struct d_compiler *compiler, enum d_operator operation, struct d_term *left,
                        struct d_term *right, struct d_location where);

static inline struct d_term *d_child(const struct d_term *term, uint32_t index)
{
    return (struct d_term *)term->node.children[index];
}

static inline bool d_is_constant(const struct d_term *term)
{
    return term->node.kind == D_NODE_INTEGER && term->node.type->kind == D_TYPE_INTEGER;
}

static inline bool d_is_null(const struct d_term *term)
{
    return term->node.kind == D_NODE_INTEGER && term->node.integer == 0;
}

static inline bool d_has_kind(const struct d_term *term, enum d_type_kind kind)
{
    return term->node.type->kind == kind;
}

/* conversions.c */
struct d_term *d_convert_scalar(struct d_compiler *compiler, struct d_term *term,
                                const struct d_type *type);
/* An array or string becomes a pointer to its first element; anything else stays. */
struct d_term *d_decay(struct d_compiler *compiler, struct d_term *term);
struct d_term *d_to_string(struct d_compiler *compiler, struct d_term *term);
/* Whether assignment can make a `type` of the term, and that conversion. */
bool d_is_assignable(const struct d_term *term, const struct d_type *type);
struct d_term *d_convert(struct d_compiler *compiler, struct d_term *term,
                         const struct d_type *type);

/* expression.c. Only d_check_term() may give a term that is not a value yet. */
struct d_term *d_check_term(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax);
struct d_term *d_check_value(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax);
struct d_term *d_make_value(struct d_compiler *compiler, struct d_term *term);
/* A scalar to branch on. `what` names its place in the error. */
struct d_term *d_check_condition(struct d_compiler *compiler, const struct d_scope *scope,
                                 const struct d_syntax *syntax, const char *tag, const char *what);

/* One function for each kind of syntax. */
typedef struct d_term *d_checker(struct d_compiler *compiler, const struct d_scope *scope,
                                 const struct d_syntax *syntax);
d_checker d_check_cast, d_check_stringof;                                   /* conversions.c */
d_checker d_check_unary, d_check_binary, d_check_choice;                    /* operators.c */
d_checker d_check_name, d_check_kernel_name, d_check_index;                 /* names.c */
d_checker d_check_dot, d_check_arrow, d_check_dereference, d_check_address; /* places.c */
d_checker d_check_assign, d_check_update, d_check_increment;                /* assignments.c */
d_checker d_check_xlate;                                                    /* expansion.c */
d_checker d_check_call;                                                     /* calls.c */
d_checker d_check_args, d_check_fds;                                        /* facts.c */
d_checker d_check_aggregation_name, d_check_aggregate;                      /* aggregations.c */
d_checker d_check_action;                                                   /* actions.c */

/* operators.c */
struct d_term *d_pointer_offset(struct d_compiler *compiler, const struct d_type *pointer,
                                struct d_term *count, struct d_location where);
struct d_term *d_refuse_operands(struct d_compiler *compiler, struct d_location where,
                                 const struct d_term *left, const char *operation,
                                 const struct d_term *right);

/* names.c */
const char *d_storage_prefix(enum d_storage storage);
bool d_is_parameter(const struct d_scope *scope, const struct d_syntax *name);
/* Checks the keys of an index into `keys`, which has room for D_MAX_KEYS. */
bool d_check_keys(struct d_compiler *compiler, const struct d_scope *scope,
                  const struct d_syntax *index, struct d_term **keys);
/* Converts keys to the types that `owner` was first used with. */
bool d_match_keys(struct d_compiler *compiler, const struct d_syntax *use, const char *owner,
                  const struct d_type *const *types, uint32_t type_count, struct d_term **keys);
struct d_term *d_variable_term(struct d_compiler *compiler, const struct d_syntax *use,
                               struct d_slot *slot, struct d_term **keys);

/* places.c */
struct d_term *d_load(struct d_compiler *compiler, struct d_term *pointer,
                      const struct d_type *type, struct d_access access, struct d_location where);
struct d_term *d_element(struct d_compiler *compiler, struct d_term *base, struct d_term *index,
                         struct d_location where);
/* A pointer of type `pointer` to the place or block. */
struct d_term *d_address_of(struct d_compiler *compiler, struct d_term *place,
                            const struct d_type *pointer, struct d_location where);

/* expansion.c */
struct d_term *d_expand_parameter(struct d_compiler *compiler, const struct d_scope *scope,
                                  const struct d_syntax *name);
/* The inline that stands for this expression from another system's kernel, or NULL. */
const struct d_name *d_find_idiom(struct d_compiler *compiler, const struct d_syntax *syntax);
struct d_term *d_expand_inline(struct d_compiler *compiler, const struct d_scope *scope,
                               const struct d_syntax *use, const struct d_name *name);
struct d_term *d_translate_member(struct d_compiler *compiler, const struct d_term *translated,
                                  const struct d_syntax *access);
struct d_term *d_translate_whole(struct d_compiler *compiler, const struct d_term *translated);

/* facts.c */
struct d_term *d_named_fact(struct d_compiler *compiler, const char *name,
                            const struct d_type *type, struct d_location where);
struct d_term *d_fact_member(struct d_compiler *compiler, const struct d_term *base,
                             const struct d_member *member, const struct d_syntax *access);
bool d_remember_fact(struct d_compiler *compiler, struct d_slot *slot, const struct d_term *value);

/* calls.c. Checks the count of a call's operands, and one operand, against its signature. */
bool d_check_operand_count(struct d_compiler *compiler, const struct d_syntax *call,
                           const struct d_builtin *row);
struct d_term *d_check_operand(struct d_compiler *compiler, const struct d_scope *scope,
                               const struct d_syntax *call, const struct d_builtin *row,
                               uint32_t index);

/* formats.c */
const struct d_format *d_parse_format(struct d_compiler *compiler, const struct d_term *text);
/* Converts the operands to what their conversions take. */
bool d_match_format(struct d_compiler *compiler, const struct d_syntax *call,
                    const struct d_format *format, struct d_term **operands, uint32_t count);
/* Needs every aggregation to be defined, so it runs last. */
bool d_check_printa(struct d_compiler *compiler, const struct d_node *action);

#endif
