/* Splits a command line into words as a shell would, without running one. */
#ifndef BASE_WORDS_H
#define BASE_WORDS_H

#include "base/arena.h"
#include "base/error.h"

struct words {
    char **items; /* followed by NULL, as execvp() wants */
    size_t count;
};

/*
 * Honours '...', "..." and backslashes. Nothing is expanded: `$`, `*` and `~` are ordinary
 * characters. An open quote is an error, and so is an operator (| & ; < >) outside quotes, which
 * only a shell could honour.
 */
bool words_split(const char *text, struct arena *arena, struct words *words, struct error *error);

#endif
