#include "base/words.h"

#include <string.h>

struct splitter {
    const char *from;
    char *to;
};

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

/* After a backslash: a newline vanishes, anything else stands for itself. */
static void take_escaped(struct splitter *splitter)
{
    char c = *splitter->from++;
    if (c != '\n')
        *splitter->to++ = c;
}

static bool take_quoted(struct splitter *splitter, char quote, struct error *error)
{
    while (*splitter->from != quote) {
        char c = *splitter->from++;
        if (c == '\0')
            return error_set(error, "a %c quote is not closed", quote);
        if (quote == '"' && c == '\\' && is_one_of(*splitter->from, "$`\"\\\n"))
            take_escaped(splitter);
        else
            *splitter->to++ = c;
    }
    splitter->from++;
    return true;
}

static bool take_word(struct splitter *splitter, struct error *error)
{
    while (*splitter->from != '\0' && !is_one_of(*splitter->from, " \t\n")) {
        char c = *splitter->from++;
        if (is_one_of(c, "|&;<>")) {
            error_begin(error, 0, "'%c' needs a shell, and none is run", c);
            return error_hint(error, "quote it, or name the shell: sh -c '...'");
        }
        if (c == '\'' || c == '"') {
            if (!take_quoted(splitter, c, error))
                return false;
        } else if (c == '\\' && *splitter->from != '\0') {
            take_escaped(splitter);
        } else {
            *splitter->to++ = c;
        }
    }
    *splitter->to++ = '\0';
    return true;
}

static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\n");
        if (text[0] != '\\' || text[1] != '\n')
            return text;
        text += 2;
    }
}

bool words_split(const char *text, struct arena *arena, struct words *words, struct error *error)
{
    /* Words are no longer than their source, and at least a blank apart. */
    size_t size = strlen(text);
    struct splitter splitter = {text, arena_alloc(arena, size + 1)};
    *words = (struct words){arena_array(arena, size / 2 + 2, sizeof(char *)), 0};
    if (!splitter.to || !words->items)
        return error_no_memory(error);
    while (*(splitter.from = skip_blanks(splitter.from)) != '\0') {
        words->items[words->count++] = splitter.to;
        if (!take_word(&splitter, error))
            return false;
    }
    return true;
}
