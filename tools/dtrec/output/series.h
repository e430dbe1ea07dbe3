/*
 * The files of one recording. In a directory they are 000001-20260301T031245Z.dtr and so on;
 * otherwise app.dtr, app-2.dtr, app-3.dtr. With --continue, the files that earlier recordings left
 * in the directory are the start of the series. Only files of the series are ever deleted.
 */
#ifndef TOOLS_DTREC_OUTPUT_SERIES_H
#define TOOLS_DTREC_OUTPUT_SERIES_H

#include <dirent.h>

#include "base/vector.h"
#include "tools/cli/output.h"
#include "tools/dtrec/output/settings.h"

struct series_file {
    char *path;
    uint64_t size;
};

struct series {
    const struct output_settings *settings;
    bool is_directory;
    DIR *directory; /* kept open for its lock */
    bool is_stream; /* a pipe or a device, which can take one file only */
    uint64_t number;
    VECTOR(struct series_file) files; /* oldest first; the last is the one being written */
    uint64_t size;
};

/* Fails now if the first file could not be written later. */
bool series_open(struct series *series, const struct output_settings *settings,
                 struct error *error);

/* `flags` are those of cli_output_open(). */
bool series_next(struct series *series, unsigned flags, struct cli_output *output,
                 struct error *error);

/* Call it before writing to the last file. It deletes what --keep has no room for. */
void series_account(struct series *series, uint64_t size);

void series_close(struct series *series);

#endif
