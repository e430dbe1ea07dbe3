#include "base/glob.h"

#include <fnmatch.h>
#include <string.h>

bool glob_is_literal(const char *pattern)
{
    return pattern[0] != '\0' && !strpbrk(pattern, "*?[\\");
}

bool glob_matches(const char *pattern, const char *text)
{
    if (glob_is_literal(pattern))
        return strcmp(pattern, text) == 0;
    return pattern[0] == '\0' || fnmatch(pattern, text, 0) == 0;
}
