#include "dlang/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/units.h"
#include "dlang/spelling.h"

enum value_kind {
    SWITCH,
    NUMBER,
    SIZE,
    RATE,
    CHOICE,
    VERSION,
    TEXT,
};

#define DROPPED D_OPTION_COUNT
#define NO_LIMIT INT64_MAX

struct option_row {
    const char *name;
    enum d_option option;
    enum value_kind kind;
    int64_t initial, lowest, highest;
    bool is_dynamic;
    const char *choices;
};

#define FIXED_SWITCH(name, option)                 \
    {                                              \
        name, option, SWITCH, 0, 0, 1, false, NULL \
    }
#define DYNAMIC_SWITCH(name, option)              \
    {                                             \
        name, option, SWITCH, 0, 0, 1, true, NULL \
    }
#define FIXED(name, option, kind, initial, lowest, highest)       \
    {                                                             \
        name, option, kind, initial, lowest, highest, false, NULL \
    }
#define DYNAMIC(name, option, kind, initial, lowest, highest)    \
    {                                                            \
        name, option, kind, initial, lowest, highest, true, NULL \
    }
#define ONE_OF(name, option, choices)                        \
    {                                                        \
        name, option, CHOICE, 0, 0, NO_LIMIT, false, choices \
    }
#define IGNORED(name, kind)                              \
    {                                                    \
        name, DROPPED, kind, 0, 0, NO_LIMIT, false, NULL \
    }

static const struct option_row rows[] = {
    DYNAMIC_SWITCH("agghist", D_OPTION_AGGHIST),
    DYNAMIC_SWITCH("aggpack", D_OPTION_AGGPACK),
    DYNAMIC("aggrate", D_OPTION_AGGRATE, RATE, 1000000000, 0, NO_LIMIT),
    FIXED("aggsize", D_OPTION_AGGSIZE, SIZE, 4 << 20, 0, NO_LIMIT),
    DYNAMIC_SWITCH("aggsortkey", D_OPTION_AGGSORTKEY),
    DYNAMIC("aggsortkeypos", D_OPTION_AGGSORTKEYPOS, NUMBER, 0, 0, INT32_MAX),
    DYNAMIC("aggsortpos", D_OPTION_AGGSORTPOS, NUMBER, 0, 0, INT32_MAX),
    DYNAMIC_SWITCH("aggsortrev", D_OPTION_AGGSORTREV),
    DYNAMIC_SWITCH("aggzoom", D_OPTION_AGGZOOM),
    FIXED_SWITCH("allfds", D_OPTION_ALLFDS),
    FIXED_SWITCH("argref", D_OPTION_ARGREF),
    ONE_OF("bufpolicy", D_OPTION_BUFPOLICY, "switch|fill|ring"),
    FIXED("bufsize", D_OPTION_BUFSIZE, SIZE, 4 << 20, 0, NO_LIMIT),
    FIXED_SWITCH("byfile", D_OPTION_BYFILE),
    FIXED_SWITCH("cpp", D_OPTION_CPP),
    FIXED("cpu", D_OPTION_CPU, NUMBER, -1, 0, INT32_MAX),
    FIXED_SWITCH("defaultargs", D_OPTION_DEFAULTARGS),
    FIXED_SWITCH("destructive", D_OPTION_DESTRUCTIVE),
    FIXED("dynvarsize", D_OPTION_DYNVARSIZE, SIZE, 128 << 20, 0, NO_LIMIT),
    FIXED_SWITCH("empty", D_OPTION_EMPTY),
    ONE_OF("encoding", D_OPTION_ENCODING, "ascii|utf8"),
    FIXED_SWITCH("errtags", D_OPTION_ERRTAGS),
    ONE_OF("execname", D_OPTION_EXECNAME, "thread|process"),
    DYNAMIC_SWITCH("flowindent", D_OPTION_FLOWINDENT),
    FIXED("jstackframes", D_OPTION_JSTACKFRAMES, NUMBER, 100, 0, INT32_MAX),
    FIXED("longwait", D_OPTION_LONGWAIT, RATE, 10000000, 0, NO_LIMIT),
    FIXED_SWITCH("nofilter", D_OPTION_NOFILTER),
    FIXED_SWITCH("nolibs", D_OPTION_NOLIBS),
    FIXED("nspec", D_OPTION_NSPEC, NUMBER, 16, 0, 1 << 20),
    DYNAMIC("printsize", D_OPTION_PRINTSIZE, SIZE, 16 << 10, 0, 16 << 20),
    DYNAMIC_SWITCH("quiet", D_OPTION_QUIET),
    DYNAMIC_SWITCH("rawbytes", D_OPTION_RAWBYTES),
    FIXED("scratchsize", D_OPTION_SCRATCHSIZE, SIZE, 1 << 20, 0, 256 << 20),
    FIXED("specsize", D_OPTION_SPECSIZE, SIZE, 4 << 20, 0, NO_LIMIT),
    FIXED("stackframes", D_OPTION_STACKFRAMES, NUMBER, 100, 0, INT32_MAX),
    DYNAMIC("stackindent", D_OPTION_STACKINDENT, NUMBER, 14, 0, 1024),
    FIXED("strsize", D_OPTION_STRSIZE, SIZE, 256, 1, 1 << 20),
    DYNAMIC("switchrate", D_OPTION_SWITCHRATE, RATE, 1000000000, 0, NO_LIMIT),
    FIXED("ustackframes", D_OPTION_USTACKFRAMES, NUMBER, 100, 0, INT32_MAX),
    FIXED_SWITCH("zdefs", D_OPTION_ZDEFS),

    /* The compiler itself acts on these. */
    IGNORED("define", TEXT),
    IGNORED("incdir", TEXT),
    IGNORED("libdir", TEXT),
    IGNORED("undef", TEXT),
    IGNORED("version", VERSION),

    /* These tune a live DTrace. */
    ONE_OF("bufresize", DROPPED, "auto|manual"),
    ONE_OF("evaltime", DROPPED, "exec|preinit|postinit|main"),
    DYNAMIC("statusrate", DROPPED, RATE, 0, 0, NO_LIMIT),
    DYNAMIC_SWITCH("quietresize", DROPPED),
    IGNORED("aggpercpu", SWITCH),
    IGNORED("amin", TEXT),
    IGNORED("cleanrate", RATE),
    IGNORED("grabanon", SWITCH),
    IGNORED("jstackstrsize", SIZE),
    IGNORED("knodefs", SWITCH),
    IGNORED("lockmem", TEXT),
    IGNORED("mangled", SWITCH),
    IGNORED("maxframes", NUMBER),
    IGNORED("noresolve", SWITCH),
    IGNORED("pcapsize", SIZE),
    IGNORED("stdc", TEXT),
    IGNORED("temporal", SWITCH),
    IGNORED("unodefs", SWITCH),
    IGNORED("verbose", SWITCH),
};

static const struct option_row *find_row(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(rows[i].name, name) == 0)
            return &rows[i];
    }
    return NULL;
}

struct d_options d_options_default(void)
{
    struct d_options options = {0};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (rows[i].option != DROPPED)
            options.values[rows[i].option] = rows[i].initial;
    }
    return options;
}

static bool parse_choice(const char *choices, const char *text, uint64_t *position)
{
    for (*position = 0; *choices; ++*position) {
        size_t size = strcspn(choices, "|");
        if (strlen(text) == size && strncasecmp(choices, text, size) == 0)
            return true;
        choices += size + (choices[size] == '|');
    }
    return false;
}

static bool parse_switch(const char *text, uint64_t *value)
{
    uint64_t position;
    *value = !*text || parse_choice("yes|true|on|set|enable|enabled|1", text, &position);
    return *value || parse_choice("no|false|off|unset|disable|disabled|0", text, &position);
}

static bool parse_number(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, 0);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

static bool parse_size(const char *text, uint64_t *value)
{
    char unit = text[strspn(text, "0123456789")];
    return parse_number(text, value) || (strchr("kKmMgGtT", unit) && units_parse_size(text, value));
}

/* The language is that of DTrace 2.0, which runs programs written for any earlier version. */
static bool parse_version(const char *text)
{
    return (text[0] == '1' && text[1] == '.') || strncmp(text, "2.0", 3) == 0;
}

static bool parse_value(const struct option_row *row, const char *text, uint64_t *value)
{
    *value = 0;
    switch (row->kind) {
    case SWITCH:
        return parse_switch(text, value);
    case NUMBER:
        return parse_number(text, value);
    case SIZE:
        return parse_size(text, value);
    case RATE:
        return strcmp(text, "0") == 0 || units_parse_period(text, value);
    case CHOICE:
        return parse_choice(row->choices, text, value);
    case VERSION:
        return parse_version(text);
    default:
        return *text != '\0';
    }
}

static bool refuse_value(const struct option_row *row, const char *text, struct error *error)
{
    static const char *const wanted[] = {
        [SWITCH] = "no value, or yes or no",     [NUMBER] = "a whole number",
        [SIZE] = "a size such as 512 or 4m",     [RATE] = "a rate such as 10hz or 100ms",
        [VERSION] = "a version from 1.0 to 2.0", [TEXT] = "a value",
    };
    const char *what = row->kind == CHOICE ? row->choices : wanted[row->kind];
    if (!*text)
        return error_set(error, "option '%s' needs %s", row->name, what);
    return error_set(error, "option '%s' takes %s, not '%s'", row->name, what, text);
}

static bool refuse_name(const char *name, struct error *error)
{
    struct d_spelling spelling = {.word = name};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        d_spelling_consider(&spelling, rows[i].name);
    error_begin(error, 0, "there is no option '%s'", name);
    d_spelling_suggest(&spelling, "", error);
    return false;
}

bool d_options_set(struct d_options *options, const char *name, const char *value,
                   struct error *error)
{
    const struct option_row *row = find_row(name);
    const char *text = value ? value : "";
    uint64_t number;
    if (!row)
        return refuse_name(name, error);
    if (!parse_value(row, text, &number))
        return refuse_value(row, text, error);
    if (number < (uint64_t)row->lowest || number > (uint64_t)row->highest)
        return error_set(error, "option '%s' must be from %" PRId64 " to %" PRId64 ", not %s", name,
                         row->lowest, row->highest, text);
    if (row->option != DROPPED) {
        options->values[row->option] = (int64_t)number;
        options->is_set[row->option] = true;
    }
    return true;
}

bool d_options_parse(struct d_options *options, const char *setting, struct error *error)
{
    char name[D_MAX_SPELLING];
    size_t size = strcspn(setting, "=");
    snprintf(name, sizeof(name), "%.*s", (int)MIN_OF(size, sizeof(name)), setting);
    return d_options_set(options, name, setting[size] ? setting + size + 1 : NULL, error);
}

bool d_option_is_dynamic(const char *name)
{
    const struct option_row *row = find_row(name);
    return row && row->is_dynamic;
}
