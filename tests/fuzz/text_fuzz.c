/* Any text, escaped, is valid UTF-8 that cannot steer a terminal. */
/* options: -max_len=64 */
#include <stdlib.h>

#include "base/escape.h"
#include "base/units.h"
#include "base/words.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void require_printable(void (*escape)(struct buffer *, const char *, size_t),
                              const char *data, size_t size)
{
    struct buffer out = {0};
    escape(&out, data, size);
    for (size_t at = 0; at < out.size;) {
        uint32_t character;
        size_t length = utf8_decode(out.data + at, out.size - at, &character);
        if (length == 0 || character < ' ' || (character >= 0x7f && character < 0xa0))
            abort();
        at += length;
    }
    buffer_free(&out);
}

/* What an option's value goes through. */
static void parse(const char *text, struct arena *arena)
{
    struct words words;
    struct error error;
    if (words_split(text, arena, &words, &error) && words.items[words.count])
        abort();
    uint64_t value;
    if ((units_parse_duration(text, &value) && value > INT64_MAX) ||
        (units_parse_size(text, &value) && value > INT64_MAX) ||
        (units_parse_period(text, &value) && value == 0))
        abort();
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    require_printable(escape_line, data, size);
    require_printable(escape_json, data, size);
    struct arena arena = {0};
    parse(arena_copy(&arena, data, size), &arena);
    arena_free(&arena);
    return 0;
}
