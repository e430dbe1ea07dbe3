#include "analyze/engine/subroutines/container.h"

#include "analyze/engine/subroutines/search.h"
#include "base/macros.h"

enum {
    ID_DIGITS = 64,
    SHORT_ID_DIGITS = 12
};

static const struct {
    const char *prefix, *suffix;
} named_forms[] = {
    {"lxc.payload.", ""},
    {"systemd-nspawn@", ".service"},
    {"machine-", ".scope"},
};

static struct span find_id(struct span name)
{
    size_t digits = 0;
    for (size_t at = 0; at < name.size; at++) {
        digits = strchr("0123456789abcdef", name.bytes[at]) ? digits + 1 : 0;
        if (digits == ID_DIGITS)
            return (struct span){name.bytes + at + 1 - ID_DIGITS, SHORT_ID_DIGITS};
    }
    return NO_SPAN;
}

static struct span find_name(struct span name)
{
    for (size_t i = 0; i < COUNT_OF(named_forms); i++) {
        struct span prefix = span_of(named_forms[i].prefix);
        struct span suffix = span_of(named_forms[i].suffix);
        if (name.size > prefix.size + suffix.size &&
            span_equals(span_between(name, 0, prefix.size), prefix) &&
            span_equals(span_from(name, name.size - suffix.size), suffix))
            return span_between(name, prefix.size, name.size - suffix.size);
    }
    return NO_SPAN;
}

/* Of nested containers the innermost counts. */
struct span container_of_cgroup(struct span cgroup)
{
    struct span container = span_of("");
    for (struct span name; (name = search_token(&cgroup, span_of("/"))).bytes;) {
        struct span found = find_id(name);
        if (!found.bytes)
            found = find_name(name);
        if (found.bytes)
            container = found;
    }
    return container;
}
