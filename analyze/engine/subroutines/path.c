#include "analyze/engine/subroutines/path.h"

#include "analyze/engine/subroutines/search.h"

static size_t before_slashes(const char *path, size_t end)
{
    while (end > 0 && path[end - 1] == '/')
        end--;
    return end;
}

static size_t before_name(const char *path, size_t end)
{
    while (end > 0 && path[end - 1] != '/')
        end--;
    return end;
}

static struct span root_or_dot(struct span path)
{
    return span_of(path.size > 0 && path.bytes[0] == '/' ? "/" : ".");
}

struct span path_basename(struct span path)
{
    size_t end = before_slashes(path.bytes, path.size);
    return end > 0 ? span_between(path, before_name(path.bytes, end), end) : root_or_dot(path);
}

struct span path_dirname(struct span path)
{
    size_t name = before_name(path.bytes, before_slashes(path.bytes, path.size));
    size_t end = before_slashes(path.bytes, name);
    return end > 0 ? span_between(path, 0, end) : root_or_dot(path);
}

static size_t append_name(char *path, size_t size, struct span name)
{
    if (size > 0 && path[size - 1] != '/')
        path[size++] = '/';
    memcpy(path + size, name.bytes, name.size);
    return size + name.size;
}

size_t path_clean(struct span path, char *cleaned)
{
    if (path.size == 0)
        return 0;
    bool is_absolute = path.bytes[0] == '/';
    size_t size = 0;
    if (is_absolute)
        cleaned[size++] = '/';
    size_t fixed = size; /* the root or the leading ".."s, which no ".." takes back */

    for (struct span name; (name = search_token(&path, span_of("/"))).bytes;) {
        if (span_equals(name, span_of(".")))
            continue;
        if (!span_equals(name, span_of("..")))
            size = append_name(cleaned, size, name);
        else if (size > fixed)
            size =
                fixed + before_slashes(cleaned + fixed, before_name(cleaned + fixed, size - fixed));
        else if (!is_absolute)
            fixed = size = append_name(cleaned, size, name);
    }
    if (size == 0)
        cleaned[size++] = '.';
    return size;
}
