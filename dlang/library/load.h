/* The standard library, which is built in, and the libraries of -L. */
#ifndef DLANG_LIBRARY_LOAD_H
#define DLANG_LIBRARY_LOAD_H

#include "dlang/compiler.h"

bool d_library_load_standard(struct d_compiler *compiler);

/* Loads every .d file of the library directories, by name, each after those that it depends on. */
bool d_library_load_directories(struct d_compiler *compiler);

/* Loads the library whose file name is the text at `name`, unless it is loaded. */
bool d_library_require(struct d_compiler *compiler, struct d_location name);

/* Copies source text into `text`, whose name is set, if it is text and not too large. */
bool d_keep_source(struct d_compiler *compiler, struct d_text *text, const char *bytes,
                   size_t size);

#endif
