#ifndef BASE_GLOB_H
#define BASE_GLOB_H

#include <stdbool.h>

/* Matches one field of a probe description: `*`, `?`, `[a-z]`, `[!a-z]`. Empty matches all. */
bool glob_matches(const char *pattern, const char *text);

/* Whether the pattern matches only itself. */
bool glob_is_literal(const char *pattern);

#endif
