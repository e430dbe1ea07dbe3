#include "base/glob.h"

#include <fnmatch.h>
#include <string.h>

bool glob_is_literal(const char *pattern)
{
    return pattern[0] != '\0' && !strpbrk(pattern, "*?[\\");
}

/* Each probe is tried against each description, and most differ in the first literal letters. */
bool glob_matches(const char *pattern, const char *text)
{
    size_t at = 0;
    for (; pattern[at] != '\0'; at++) {
        char letter = pattern[at];
        if (letter == '*' || letter == '?' || letter == '[' || letter == '\\')
            return fnmatch(pattern, text, 0) == 0;
        if (letter != text[at])
            return false;
    }
    return at == 0 || text[at] == '\0';
}
