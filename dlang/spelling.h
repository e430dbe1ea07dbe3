/* Finds the candidate that a misspelt word was most likely meant to be. */
#ifndef DLANG_SPELLING_H
#define DLANG_SPELLING_H

#include "base/error.h"

enum {
    D_MAX_SPELLING = 64 /* longer words get no suggestion */
};

/* Start with `word` set and the rest zero. */
struct d_spelling {
    const char *word;
    char best[D_MAX_SPELLING]; /* "" while nothing is near enough */
    unsigned distance;
};

void d_spelling_consider(struct d_spelling *spelling, const char *candidate);

/* Adds "did you mean 'PREFIXbest'?" to the error, if there is a best. */
void d_spelling_suggest(const struct d_spelling *spelling, const char *prefix, struct error *error);

#endif
