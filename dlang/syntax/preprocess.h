#ifndef DLANG_SYNTAX_PREPROCESS_H
#define DLANG_SYNTAX_PREPROCESS_H

#include "dlang/compiler.h"

/* Replaces the text with what the system's cpp makes of it. A #! line stays. */
bool d_preprocess(struct d_compiler *compiler, struct d_text *text);

#endif
