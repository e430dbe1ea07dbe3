/* Macro variables: $1, $$1, $target, $pid and the rest. */
#ifndef DLANG_SYNTAX_MACROS_H
#define DLANG_SYNTAX_MACROS_H

#include "dlang/syntax/lexer.h"

/* Reads one as an integer, a name or a string, whichever its value looks like. */
void d_read_macro(struct d_lexer *lexer, struct d_token *token);

/* The text at `where` with each macro variable replaced by its value. */
char *d_expand_macros(struct d_compiler *compiler, struct d_location where);

/* Refuses a macro argument that the program never mentions. */
bool d_check_macros_used(struct d_compiler *compiler);

#endif
