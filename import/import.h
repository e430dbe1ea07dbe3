/*
 * Makes captures of other tools' files: import_open(), import_convert(), import_close().
 * The first bytes of a file decide which importer reads it.
 */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/notes.h"
#include "format/writer.h"

struct import_settings {
    const char *root;     /* where the recorded programs and libraries are now, or NULL */
    const char *kallsyms; /* a copy of the recorded machine's /proc/kallsyms, or NULL */
    struct notes notes;
    struct progress progress; /* in bytes of the file */
};

/* Fails if a path of the settings cannot be read, which would leave frames without names. */
bool import_check_settings(const struct import_settings *settings, struct error *error);

/*
 * Fails unless an importer recognizes the file and can read its header. "-" is standard input.
 * The settings must outlive the result. Errors do not name the file: the caller does.
 */
struct import *import_open(const char *path, const struct import_settings *settings,
                           struct error *error);

/* Reads the rest of the file, and writes a whole capture. Call it once. */
bool import_convert(struct import *import, struct capture_sink sink, struct error *error);

/* Takes NULL too. */
void import_close(struct import *import);

#endif
