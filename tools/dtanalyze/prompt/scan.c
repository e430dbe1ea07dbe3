#include "tools/dtanalyze/prompt/scan.h"

#include <string.h>

/* To the closing quote, or to the end of the line. */
static const char *skip_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

static void take_character(struct scan *scan, const char *at)
{
    if (*at == '{') {
        scan->depth++;
        scan->in_predicate = false;
    } else if (*at == '}' && scan->depth > 0 && --scan->depth == 0) {
        scan->clause = at + 1;
    } else if (*at == '/' && scan->depth == 0) {
        scan->in_predicate = true;
    }
}

struct scan scan_text(const char *text)
{
    struct scan scan = {.clause = text};
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\'') {
            at = skip_quoted(at);
            scan.in_quotes = *at == '\0';
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            scan.in_comment = !end;
            at = end ? end + 1 : at;
        } else {
            take_character(&scan, at);
        }
        if (scan.in_quotes || scan.in_comment)
            break;
    }
    return scan;
}
