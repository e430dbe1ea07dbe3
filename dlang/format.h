/* A parsed format of printf(), printa(), system() or freopen(). */
#ifndef DLANG_FORMAT_H
#define DLANG_FORMAT_H

#include <stdint.h>

enum d_format_flag {
    D_FORMAT_LEFT = 1 << 0,              /* - */
    D_FORMAT_PLUS = 1 << 1,              /* + */
    D_FORMAT_SPACE = 1 << 2,             /* a space */
    D_FORMAT_ALTERNATE = 1 << 3,         /* # */
    D_FORMAT_ZERO = 1 << 4,              /* 0 */
    D_FORMAT_GROUP = 1 << 5,             /* ' */
    D_FORMAT_AGGREGATE = 1 << 6,         /* @: takes the next aggregation's value, not a key */
    D_FORMAT_DYNAMIC_WIDTH = 1 << 7,     /* *: takes an int operand first */
    D_FORMAT_DYNAMIC_PRECISION = 1 << 8, /* .*: takes an int operand, after the width's */
};

/* Literal text, then at most one conversion. */
struct d_format_piece {
    const char *text; /* %% is already % */
    uint32_t text_size;
    char conversion; /* one of "aAcCdeEfgGikopsSTuxXY", or 0 for none */
    uint8_t size;    /* the bytes that hh, h, l or ll ask for, or 0 for the operand's own */
    uint32_t flags;
    int32_t width, precision; /* -1 when absent; the width of %? is 16 */
};

/* The operands match: %s and %S get a string, %k a stack, %a and %A a scalar or a handle.
 * A floating-point conversion gets the IEEE bits as an unsigned integer of 4 or 8 bytes. */
struct d_format {
    const char *text; /* as written */
    const struct d_format_piece *pieces;
    uint32_t piece_count;
};

#endif
