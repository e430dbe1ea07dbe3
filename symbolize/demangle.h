#ifndef SYMBOLIZE_DEMANGLE_H
#define SYMBOLIZE_DEMANGLE_H

#include "base/buffer.h"

enum {
    DEMANGLE_MAX_NAME = 2048
};

/*
 * Appends a C++ or Rust name as the source spells it, and any other name as it is. What is longer
 * than DEMANGLE_MAX_NAME is cut there, or before the character that reaches past it.
 */
void demangle(const char *name, size_t length, struct buffer *text);

#endif
