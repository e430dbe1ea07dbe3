/*
 * Messages that point into a program:
 *
 *     slow.d:3: [D_IDENT_UNDEF] failed to resolve 'pdi'
 *       slow.d:3:   @[pdi] = count();
 *                     ^~~
 */
#ifndef DLANG_DIAGNOSTIC_H
#define DLANG_DIAGNOSTIC_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* One piece of program text, as it was compiled. */
struct d_text {
    char flag;        /* 'n', 's', 'P', 'm', 'f' or 'i'; 'L' for a library */
    const char *name; /* the script's path, or "" */
    const char *text; /* after the preprocessor, if one ran: what a capture embeds */
    uint32_t size;
    const struct d_options *options; /* those of a companion program; otherwise NULL */
};

struct d_location {
    const struct d_text *text;
    uint32_t offset, length;
};

/* Adds the source line and a caret under it to the error's detail. */
void d_error_add_excerpt(struct error *error, struct d_location where);

/* Starts an error with "FILE:LINE: ", then "[TAG] " unless `tag` is NULL, and adds the excerpt. */
void d_error_begin(struct error *error, struct d_location where, const char *tag,
                   const char *format, ...) PRINTF_LIKE(4, 5);
void d_error_vbegin(struct error *error, struct d_location where, const char *tag,
                    const char *format, va_list arguments) PRINTF_LIKE(4, 0);
#define d_error_at(error, where, ...) \
    (d_error_begin(error, where, NULL, __VA_ARGS__), error_false())

/* Appends "slow.d:3", or "line 3" for text from the command line. */
void d_location_describe(struct d_location where, struct buffer *out);

/* Appends the text at the location on one line. */
void d_location_quote(struct d_location where, struct buffer *out);

#endif
