/* Where half-typed D has got to. */
#ifndef TOOLS_DTANALYZE_PROMPT_SCAN_H
#define TOOLS_DTANALYZE_PROMPT_SCAN_H

#include <stdbool.h>

struct scan {
    int depth; /* of braces */
    bool in_predicate, in_comment, in_quotes;
    const char *clause; /* where the last one starts */
};

struct scan scan_text(const char *text);

#endif
