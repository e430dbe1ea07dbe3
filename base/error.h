/*
 * Errors with a cause chain. A function that can fail takes a `struct error *` last and returns
 * false or NULL. Callers add context on the way up; only tools/ prints the result.
 * Nothing here allocates, so running out of memory can be reported too.
 */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <stdarg.h>
#include <stdbool.h>

#include "base/macros.h"

enum {
    ERROR_TEXT_SIZE = 2048,
    ERROR_DETAIL_SIZE = 16384, /* the next step may be a command that holds whole programs */
};

struct error {
    char message[ERROR_TEXT_SIZE];  /* one line: "what failed: why: the root cause" */
    char detail[ERROR_DETAIL_SIZE]; /* lines shown under it: a source excerpt, the next step */
    int system_code;                /* the errno of the root cause, or 0 */
};

/* Starts a new error. */
void error_begin(struct error *error, int system_code, const char *format, ...) PRINTF_LIKE(3, 4);
void error_vbegin(struct error *error, int system_code, const char *format, va_list arguments)
    PRINTF_LIKE(3, 0);
/* Puts "context: " before the message. */
void error_add_context(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Appends a line to the detail. */
void error_add_detail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_false(void)
{
    return false;
}

/*
 * The same as expressions that are false, for `return error_set(...)`. They are macros so that
 * static analysis sees the value. error_system() appends the text of an errno.
 */
#define error_set(error, ...) (error_begin(error, 0, __VA_ARGS__), error_false())
#define error_system(error, code, ...) (error_begin(error, code, __VA_ARGS__), error_false())
#define error_wrap(error, ...) (error_add_context(error, __VA_ARGS__), error_false())
#define error_hint(error, ...) (error_add_detail(error, __VA_ARGS__), error_false())
#define error_no_memory(error) (error_begin_no_memory(error), error_false())

void error_begin_no_memory(struct error *error);

#endif
