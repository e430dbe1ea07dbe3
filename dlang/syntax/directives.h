/* Lines that start with #, and the options that they and the request set. */
#ifndef DLANG_SYNTAX_DIRECTIVES_H
#define DLANG_SYNTAX_DIRECTIVES_H

#include "dlang/syntax/lexer.h"

bool d_directive_obey(struct d_lexer *lexer, struct d_location line);

/* Takes the options of a script's #! line, if it has one. */
bool d_directive_obey_interpreter_line(struct d_compiler *compiler, const struct d_text *text);

/* Applies "name" or "name=value", unless the request has set that option. */
bool d_set_option(struct d_compiler *compiler, const char *setting, struct d_location where);

/* Raises the options that decide what is recorded to those of the companion program in hand. */
void d_widen_for_companion(struct d_compiler *compiler);

#endif
