#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append(char *text, size_t size, const char *separator, const char *more)
{
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", separator, more);
}

void error_vbegin(struct error *error, int system_code, const char *format, va_list arguments)
{
    /* The arguments may point into the error that is being replaced. */
    char message[ERROR_TEXT_SIZE];
    vsnprintf(message, sizeof message, format, arguments);
    if (system_code != 0)
        append(message, sizeof message, ": ", strerror(system_code));
    memcpy(error->message, message, sizeof message);
    error->detail[0] = '\0';
    error->system_code = system_code;
}

void error_begin(struct error *error, int system_code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vbegin(error, system_code, format, arguments);
    va_end(arguments);
}

void error_begin_no_memory(struct error *error)
{
    error_begin(error, 0, "out of memory");
    error->system_code = ENOMEM;
}

void error_add_context(struct error *error, const char *format, ...)
{
    char message[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    append(message, sizeof message, ": ", error->message);
    memcpy(error->message, message, sizeof message);
}

void error_add_detail(struct error *error, const char *format, ...)
{
    char line[ERROR_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    append(error->detail, sizeof error->detail, error->detail[0] ? "\n" : "", line);
}
