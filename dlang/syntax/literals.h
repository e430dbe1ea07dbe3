/* Numbers, characters and strings. */
#ifndef DLANG_SYNTAX_LITERALS_H
#define DLANG_SYNTAX_LITERALS_H

#include "dlang/syntax/lexer.h"

void d_read_number(struct d_lexer *lexer, struct d_token *token);
void d_read_quoted(struct d_lexer *lexer, struct d_token *token);

/* Makes an integer token of `size` bytes of text. Errors point at `where`. */
bool d_convert_integer(struct d_compiler *compiler, const char *text, size_t size,
                       struct d_location where, struct d_token *token);

/* Appends the text with its escape sequences replaced. */
void d_unescape(const char *text, size_t size, struct buffer *out);

#endif
