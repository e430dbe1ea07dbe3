#ifndef ANALYZE_ENGINE_SUBROUTINES_SPAN_H
#define ANALYZE_ENGINE_SUBROUTINES_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* Characters that belong to someone else. They hold no NUL, and none need follow them. */
struct span {
    const char *bytes; /* NULL stands for D's null string */
    size_t size;
};

#define NO_SPAN ((struct span){NULL, 0})

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_between(struct span text, size_t from, size_t until)
{
    return (struct span){text.bytes + from, until - from};
}

static inline struct span span_from(struct span text, size_t from)
{
    return span_between(text, from, text.size);
}

static inline bool span_equals(struct span a, struct span b)
{
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

#endif
