/*
 * The files of one recording. In a directory they are 000001-20260301T031245Z.dtr and so on;
 * otherwise app.dtr, app-2.dtr, app-3.dtr. With --continue, the files that earlier recordings left
 * in the directory are the start of the series. Only files of the series are ever deleted.
 */
#ifndef RECORD_OUTPUT_SERIES_H
#define RECORD_OUTPUT_SERIES_H

#include <dirent.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

struct series_settings {
    const char *path;
    uint64_t keep; /* the cap on all files together, or 0 */
    bool rotates, continues, force;
};

struct series_file {
    char *path;
    uint64_t size;
};

struct file_series {
    struct series_settings settings;
    bool is_directory, is_new_directory;
    DIR *directory; /* kept open for its lock */
    bool is_stream; /* a pipe or a device, which can take one file only */
    uint64_t number;
    VECTOR(struct series_file) files; /* oldest first; the last is the one being written */
    uint64_t size;
};

/* It makes and locks a directory, and deals with the files in it. It opens no capture. */
bool series_open(struct file_series *series, struct series_settings settings, struct error *error);

/*
 * The path of the next file, or NULL when memory runs out. The caller frees it, or opens the file
 * and gives the path to series_add().
 */
char *series_next_path(struct file_series *series);
void series_add(struct file_series *series, char *path);

/* Call it before writing to the last file. It deletes what --keep has no room for. */
void series_account(struct file_series *series, uint64_t size);

void series_close(struct file_series *series);

#endif
