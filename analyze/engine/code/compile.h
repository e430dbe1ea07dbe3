/*
 * Turns the typed tree into ops, once for each probe. What is known of the probe is folded in: its
 * names are constants, its facts are field numbers, and a clause whose predicate they refute is
 * left out. Each file here holds one family of nodes, with the ops that run them.
 */
#ifndef ANALYZE_ENGINE_CODE_COMPILE_H
#define ANALYZE_ENGINE_CODE_COMPILE_H

#include "analyze/engine/code/builder.h"

/* clauses.c. Fills in the probe's code and need, or fails as fault.h says. */
bool compile_probe(struct engine *engine, struct compiled_probe *compiled);
void compile_statement(struct builder *builder, const struct d_node *node);

/* values.c */
struct operand compile_value(struct builder *builder, const struct d_node *node);
/* A value that must stay as it is while `next` runs. */
struct operand compile_value_before(struct builder *builder, const struct d_node *node,
                                    const struct d_node *next);
/* A value as one word that stands alone: a struct or array becomes the name of its bytes. */
struct operand compile_word(struct builder *builder, const struct d_node *node);
/* The same, with something empty in place of NULL. */
struct operand compile_key(struct builder *builder, const struct d_node *node);
struct operand compile_not_null(struct builder *builder, struct operand string);
/* The address of read-only zeros, as large as the type. */
struct operand compile_zeros(struct builder *builder, const struct d_type *type);

/* operators.c */
struct operand compile_wrap(struct builder *builder, const struct d_type *from,
                            const struct d_type *to, struct operand value);
struct operand compile_arithmetic(struct builder *builder, enum d_operator operation,
                                  const struct d_type *type, struct operand left,
                                  struct operand right);
struct operand compile_operator(struct builder *builder, const struct d_node *node);

/* conditions.c. Jumps to the label if the node's truth is `when`. */
void compile_branch(struct builder *builder, const struct d_node *node, bool when,
                    struct op_label *label);
struct operand compile_truth(struct builder *builder, const struct d_node *node);
struct operand compile_choice(struct builder *builder, const struct d_node *node);

/* places.c */
struct operand compile_read(struct builder *builder, const struct d_node *node);
struct operand compile_assign(struct builder *builder, const struct d_node *node);
struct operand compile_update(struct builder *builder, const struct d_node *node);
struct operand compile_address(struct builder *builder, const struct d_node *node);

/* dynamic.c. `key` comes from compile_element_key(). */
const uint64_t *compile_element_key(struct builder *builder, const struct d_node *node);
struct operand compile_dynamic_load(struct builder *builder, struct variable *variable,
                                    const uint64_t *key);
void compile_dynamic_store(struct builder *builder, struct variable *variable, const uint64_t *key,
                           struct operand value);
struct operand compile_dynamic_claim(struct builder *builder, struct variable *variable,
                                     const uint64_t *key);
/* Does nothing and gives false unless the node is a plain self-> variable. */
bool compile_thread_local_branch(struct builder *builder, const struct d_node *node, bool when,
                                 struct op_label *label);

/* pointers.c. `access` says which bits; its offset is already in the address. */
struct operand compile_load(struct builder *builder, const struct d_type *type,
                            struct d_access access, struct operand address);
void compile_store(struct builder *builder, const struct d_type *type, struct d_access access,
                   struct operand address, struct operand value);
struct operand compile_offset(struct builder *builder, struct operand address, uint64_t offset);
struct operand compile_string_address(struct builder *builder, struct operand string);
struct operand compile_to_string(struct builder *builder, const struct d_node *node);
struct operand compile_compose(struct builder *builder, const struct d_node *node);

/* facts.c */
struct operand compile_builtin(struct builder *builder, const struct d_node *node);
struct operand compile_thread_fact(struct builder *builder, enum thread_fact fact);
struct operand compile_argument(struct builder *builder, const struct d_node *node);
struct operand compile_fact(struct builder *builder, const struct d_node *node);
struct operand compile_file_fact(struct builder *builder, const struct d_node *node);

/* derived.c. These go before and after all the clauses of a probe. */
void compile_derived_prologue(struct builder *builder);
void compile_derived_epilogue(struct builder *builder);

/* stacks.c */
struct operand compile_stack(struct builder *builder, const struct d_node *node);
struct operand compile_stack_depth(struct builder *builder, bool is_user);
struct operand compile_caller(struct builder *builder, bool is_user);
struct operand compile_symbol(struct builder *builder, const struct d_node *node);

/* calls.c */
struct operand compile_call(struct builder *builder, const struct d_node *node);

/* recording.c */
void compile_action(struct builder *builder, const struct d_node *node);
void compile_aggregate(struct builder *builder, const struct d_node *node);
void compile_clause_end(struct builder *builder);

#endif
