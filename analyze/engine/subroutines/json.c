#include "analyze/engine/subroutines/json.h"

#include "analyze/engine/subroutines/number.h"
#include "analyze/engine/subroutines/search.h"

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static size_t count_leading(struct span text, size_t from, const char *set)
{
    size_t at = from;
    while (at < text.size && is_one_of(text.bytes[at], set))
        at++;
    return at - from;
}

/* Skips white space. NUL at the end of the text. */
static char peek(struct span *rest)
{
    *rest = span_from(*rest, count_leading(*rest, 0, " \t\r\n"));
    return (char)(rest->size > 0 ? rest->bytes[0] : '\0');
}

static bool take_mark(struct span *rest, char mark)
{
    if (peek(rest) != mark)
        return false;
    *rest = span_from(*rest, 1);
    return true;
}

/* The *_size functions measure the value that starts the text; 0 means that it is malformed. */
static size_t string_size(struct span text)
{
    for (size_t at = 1; at < text.size; at++) {
        if (text.bytes[at] == '"')
            return at + 1;
        at += text.bytes[at] == '\\';
    }
    return 0;
}

static size_t container_size(struct span text)
{
    size_t depth = 0;
    for (size_t at = 0; at < text.size; at++) {
        char c = text.bytes[at];
        if (c == '"') {
            size_t size = string_size(span_from(text, at));
            if (size == 0)
                return 0;
            at += size - 1;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if ((c == '}' || c == ']') && --depth == 0) {
            return at + 1;
        }
    }
    return 0;
}

/* A word or number that runs to the end of the text may have been cut, so it is no answer. */
static size_t scalar_size(struct span text)
{
    size_t size = count_leading(text, 0, "abcdefghijklmnopqrstuvwxyzE0123456789+-.");
    if (size == 0 || size == text.size || !is_one_of(text.bytes[size], ",]} \t\r\n"))
        return 0;
    struct span word = span_between(text, 0, size);
    if (span_equals(word, span_of("true")) || span_equals(word, span_of("false")) ||
        span_equals(word, span_of("null")))
        return size;
    bool has_digit = count_leading(word, word.bytes[0] == '-', "0123456789") > 0;
    return has_digit && count_leading(word, 0, "0123456789+-.eE") == size ? size : 0;
}

static struct span take_value(struct span *rest)
{
    char first = peek(rest);
    size_t size = first == '"'             ? string_size(*rest)
                  : is_one_of(first, "{[") ? container_size(*rest)
                                           : scalar_size(*rest);
    if (size == 0)
        return NO_SPAN;
    struct span value = span_between(*rest, 0, size);
    *rest = span_from(*rest, size);
    return first == '"' ? span_between(value, 1, size - 1) : value;
}

static bool skip_value_and_comma(struct span *rest)
{
    return take_value(rest).bytes && take_mark(rest, ',');
}

static bool enter_member(struct span *rest, struct span wanted)
{
    while (peek(rest) == '"') {
        struct span name = take_value(rest);
        if (!name.bytes || !take_mark(rest, ':'))
            return false;
        if (span_equals(name, wanted))
            return true;
        if (!skip_value_and_comma(rest))
            return false;
    }
    return false;
}

static bool enter_element(struct span *rest, struct span index)
{
    if (index.size > 9 || count_leading(index, 0, "0123456789") != index.size)
        return false;
    for (uint64_t before = number_from_text(index, 10); before > 0; before--)
        if (!skip_value_and_comma(rest))
            return false;
    return true;
}

static bool enter(struct span *rest, struct span step)
{
    if (take_mark(rest, '{'))
        return enter_member(rest, step);
    return take_mark(rest, '[') && enter_element(rest, step);
}

struct span json_select(struct span document, struct span selector)
{
    bool has_step = false;
    for (struct span step; (step = search_token(&selector, span_of(".[]"))).bytes;) {
        if (!enter(&document, step))
            return NO_SPAN;
        has_step = true;
    }
    return has_step ? take_value(&document) : NO_SPAN;
}
