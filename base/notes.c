#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"

void note(const struct notes *notes, const char *format, ...)
{
    if (!notes || !notes->write)
        return;
    char text[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notes->write(notes->context, text);
}

void progress_show(const struct progress *progress, uint64_t done, uint64_t total)
{
    if (progress->show)
        progress->show(progress->context, done, total);
}
