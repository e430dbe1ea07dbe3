/* Writes the samples of a perf.data as a capture. */
#ifndef TOOLS_DTTOOL_IMPORT_CONVERT_H
#define TOOLS_DTTOOL_IMPORT_CONVERT_H

#include "base/notes.h"
#include "format/writer.h"
#include "tools/dttool/import/input.h"

struct import_settings {
    const char *root, *kallsyms; /* either may be NULL */
    struct notes notes;
};

bool import_convert(struct perf_input *input, const struct import_settings *settings,
                    struct capture_sink sink, struct error *error);

#endif
