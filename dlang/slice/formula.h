/* The text of a filter or of a mark's value, read back as ANDs and ORs of single tests. */
#ifndef DLANG_SLICE_FORMULA_H
#define DLANG_SLICE_FORMULA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "dlang/slice/slice.h"

enum formula_kind {
    FORMULA_TRUE,
    FORMULA_FALSE,
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_MARK, /* `text` is the variable's name */
    FORMULA_TEST,
    FORMULA_UNREADABLE, /* implies only true, and is implied only by false */
};

struct formula {
    enum formula_kind kind;
    const char *text; /* within what was parsed */
    size_t size;
    const struct formula *first, *next; /* operands */
};

/* Any text at all may be given. When memory runs out, the result is FORMULA_UNREADABLE. */
const struct formula *formula_parse(struct arena *arena, const char *text, size_t size);

/* The length of the text before the first `separator` outside parentheses and strings. */
size_t formula_span(const char *text, size_t size, const char *separator);

struct formula_prover {
    /* Whether the first mark is never set without the second. */
    bool (*mark_implies)(void *context, const struct formula *mark, const struct formula *other);
    void *context;
    uint32_t steps; /* left to take; without any, nothing more is proved */

    /* What is known of every event, as in struct slice_probe. */
    enum slice_pid_zero pid_zero;
    uint32_t absent_pid;
};

/* True only if `conclusion` holds wherever `premise` does. */
bool formula_implies(struct formula_prover *prover, const struct formula *premise,
                     const struct formula *conclusion);

#endif
