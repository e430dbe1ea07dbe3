/*
 * Debug files that the user points to after the recording, matched to a capture's files by build
 * ID. This is the analyzer's only way into libelf and libdw. Any thread may use a library.
 */
#ifndef SYMBOLIZE_DEBUG_LIBRARY_H
#define SYMBOLIZE_DEBUG_LIBRARY_H

#include "base/error.h"
#include "base/notes.h"
#include "format/model.h"

struct debug_sources {
    struct capture_strings directories; /* borrowed */
    const char *servers;                /* debuginfod URLs with spaces between, or NULL */
    struct capture_strings perf_maps;   /* borrowed; for generated code */
};

/* One function at an address. The strings last for the call, and are "" when unknown. */
struct debug_frame {
    const char *function;
    const char *source; /* the source file's name, without directories */
    uint32_t line;
    uint64_t start;  /* the file offset of the function that has the frame, if that is named */
    bool is_inlined; /* into the next one */
};

struct debug_library;

struct debug_library *debug_library_open(const struct debug_sources *sources,
                                         const struct notes *notes, struct error *error);
/* Notes it if no file that was asked about had a match. */
void debug_library_close(struct debug_library *library);

/* Visits the functions at an offset, innermost first: none if no debug file covers it. */
void debug_library_describe(struct debug_library *library, const struct capture_file *file,
                            uint64_t offset,
                            void (*visit)(void *context, const struct debug_frame *frame),
                            void *context);

#endif
