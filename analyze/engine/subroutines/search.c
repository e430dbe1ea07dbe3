#include "analyze/engine/subroutines/search.h"

#include "base/macros.h"

int64_t search_index(struct span text, struct span wanted, int64_t start)
{
    size_t from = (size_t)MIN_OF(MAX_OF(start, 0), (int64_t)text.size);
    if (wanted.size == 0)
        return (int64_t)from;
    const char *found = memmem(text.bytes + from, text.size - from, wanted.bytes, wanted.size);
    return found ? found - text.bytes : -1;
}

int64_t search_rindex(struct span text, struct span wanted, int64_t start)
{
    if (wanted.size > text.size)
        return -1;
    if (start < 0)
        return wanted.size == 0 ? 0 : -1;
    int64_t at = MIN_OF(start, (int64_t)(text.size - wanted.size));
    while (at >= 0 && memcmp(text.bytes + at, wanted.bytes, wanted.size) != 0)
        at--;
    return at;
}

struct span search_substr(struct span text, int64_t start, int64_t length)
{
    int64_t size = (int64_t)text.size;
    int64_t from = start < 0 ? start + size : start;
    int64_t until = size;
    if (length < 0)
        until = size + length;
    else if (from < 0 || length < size - from)
        until = MIN_OF(from + length, size);
    from = MAX_OF(from, 0);
    if (from >= until)
        return span_between(text, 0, 0);
    return span_between(text, (size_t)from, (size_t)until);
}

struct span search_strchr(struct span text, char wanted)
{
    if (wanted == '\0')
        return span_from(text, text.size);
    const char *found = memchr(text.bytes, wanted, text.size);
    return found ? span_from(text, (size_t)(found - text.bytes)) : NO_SPAN;
}

struct span search_strrchr(struct span text, char wanted)
{
    if (wanted == '\0')
        return span_from(text, text.size);
    for (size_t at = text.size; at > 0; at--)
        if (text.bytes[at - 1] == wanted)
            return span_from(text, at - 1);
    return NO_SPAN;
}

struct span search_strstr(struct span text, struct span wanted)
{
    int64_t at = search_index(text, wanted, 0);
    return at < 0 ? NO_SPAN : span_from(text, (size_t)at);
}

struct span search_token(struct span *rest, struct span delimiters)
{
    bool is_delimiter[256] = {false};
    for (size_t i = 0; i < delimiters.size; i++)
        is_delimiter[(unsigned char)delimiters.bytes[i]] = true;

    struct span text = *rest;
    size_t from = 0;
    while (from < text.size && is_delimiter[(unsigned char)text.bytes[from]])
        from++;
    size_t until = from;
    while (until < text.size && !is_delimiter[(unsigned char)text.bytes[until]])
        until++;
    *rest = span_from(text, until);
    return from < until ? span_between(text, from, until) : NO_SPAN;
}
