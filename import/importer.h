/* What an importer provides. Each has a subfolder, and a row in the table of import.c. */
#ifndef IMPORT_IMPORTER_H
#define IMPORT_IMPORTER_H

#include <stdio.h>

#include "import/import.h"

enum {
    IMPORT_START_SIZE = 16
};

/* The file to import. A pipe cannot be rewound, so the bytes that were read already are kept. */
struct import_stream {
    FILE *file; /* just past `start` */
    char start[IMPORT_START_SIZE];
    size_t start_size; /* smaller than `start` only for a shorter file, or a directory */
    uint64_t size;     /* 0 for a pipe */
    uint64_t modified; /* wall-clock nanoseconds */
    bool is_directory;
};

struct importer {
    const char *noun; /* completes "it is not ..." */
    /* Also true for a variant that open() refuses, so that the user is told why. */
    bool (*recognizes)(const struct import_stream *stream);
    /* Reads the header. The other two functions take the result, which is NULL on failure. */
    void *(*open)(const struct import_stream *stream, struct error *error);
    bool (*convert)(void *input, const struct import_settings *settings, struct capture_sink sink,
                    struct error *error);
    void (*close)(void *input);
};

#endif
