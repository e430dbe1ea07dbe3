/* What the parser and the driver ask of the checker. */
#ifndef DLANG_CHECK_CHECK_H
#define DLANG_CHECK_CHECK_H

#include "dlang/syntax/syntax.h"

/* Gives the names of the builtin tables their meanings, and reads the signatures' types. */
bool d_define_builtins(struct d_compiler *compiler);
bool d_prepare_signatures(struct d_compiler *compiler);

/* False without a report if the expression is well-formed but no integer constant. */
bool d_check_constant(struct d_compiler *compiler, const struct d_syntax *syntax, int64_t *value);

/* Gives a global name a meaning, unless it has one that the program may not replace. */
bool d_claim_name(struct d_compiler *compiler, struct d_name *name, enum d_meaning meaning,
                  struct d_location where);

/* Copies the variable and its key types, and numbers it. */
struct d_slot *d_add_variable(struct d_compiler *compiler, struct d_name *name,
                              const struct d_variable *variable);

bool d_check_inline(struct d_compiler *compiler, const struct d_inline *definition);
bool d_check_translator(struct d_compiler *compiler, const struct d_translator *translator,
                        struct d_location where);
bool d_add_translator(struct d_compiler *compiler, struct d_translator *translator,
                      struct d_location where);

/* Checks every parsed clause, and fills in the program's clauses, variables and aggregations. */
bool d_check_program(struct d_compiler *compiler);

#endif
