/* The options of -x, `#pragma D option`, the #! line and setopt(). */
#ifndef DLANG_OPTIONS_H
#define DLANG_OPTIONS_H

#include <stdint.h>

#include "base/error.h"

enum d_option {
    D_OPTION_AGGHIST,
    D_OPTION_AGGPACK,
    D_OPTION_AGGSIZE,
    D_OPTION_AGGSORTKEY,
    D_OPTION_AGGSORTKEYPOS,
    D_OPTION_AGGSORTPOS,
    D_OPTION_AGGSORTREV,
    D_OPTION_AGGZOOM,
    D_OPTION_ALLFDS,
    D_OPTION_ARGREF,
    D_OPTION_BUFPOLICY, /* enum d_buffer_policy */
    D_OPTION_BUFSIZE,
    D_OPTION_CPP,
    D_OPTION_CPU, /* -1 for all */
    D_OPTION_DEFAULTARGS,
    D_OPTION_DESTRUCTIVE,
    D_OPTION_DYNVARSIZE,
    D_OPTION_EMPTY,
    D_OPTION_ENCODING, /* enum d_encoding */
    D_OPTION_ERRTAGS,
    D_OPTION_EXECNAME, /* enum d_execname */
    D_OPTION_FLOWINDENT,
    D_OPTION_JSTACKFRAMES,
    D_OPTION_LONGWAIT,
    D_OPTION_NOFILTER,
    D_OPTION_BYFILE,
    D_OPTION_NOLIBS,
    D_OPTION_NSPEC,
    D_OPTION_PRINTSIZE,
    D_OPTION_QUIET,
    D_OPTION_RAWBYTES,
    D_OPTION_SCRATCHSIZE,
    D_OPTION_SPECSIZE,
    D_OPTION_STACKFRAMES,
    D_OPTION_STACKINDENT,
    D_OPTION_STRSIZE,
    D_OPTION_SWITCHRATE,
    D_OPTION_AGGRATE,
    D_OPTION_USTACKFRAMES,
    D_OPTION_ZDEFS,
    D_OPTION_COUNT
};

enum d_buffer_policy {
    D_BUFFER_SWITCH,
    D_BUFFER_FILL,
    D_BUFFER_RING,
};

enum d_execname {
    D_EXECNAME_THREAD,
    D_EXECNAME_PROCESS,
};

enum d_encoding {
    D_ENCODING_ASCII,
    D_ENCODING_UTF8,
};

/* A switch is 0 or 1, a size is in bytes, and a rate is its period in nanoseconds. */
struct d_options {
    int64_t values[D_OPTION_COUNT];
    bool is_set[D_OPTION_COUNT]; /* false while it has its default */
};

struct d_options d_options_default(void);

/* `value` is NULL if none was given. Options that only tune a live DTrace are checked and dropped.
 */
bool d_options_set(struct d_options *options, const char *name, const char *value,
                   struct error *error);

/* The same for "name" or "name=value". */
bool d_options_parse(struct d_options *options, const char *setting, struct error *error);

/* Whether setopt() may change the option while the program runs. */
bool d_option_is_dynamic(const char *name);

#endif
