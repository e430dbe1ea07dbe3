/* Debug files, or unstripped binaries, anywhere under a directory. */
#ifndef SYMBOLIZE_DEBUG_DIRECTORY_H
#define SYMBOLIZE_DEBUG_DIRECTORY_H

#include "base/interner.h"
#include "symbolize/elf/file.h"

struct indexed_file {
    const char *path;
    int worth;
};

/* Zero it, and set `path`. */
struct debug_directory {
    const char *path;
    bool is_indexed;
    struct interner build_ids;
    VECTOR(struct indexed_file) files; /* by the number of the build ID */
};

/* The file with this build ID that says most, or NULL. */
struct elf_file *debug_directory_find(struct debug_directory *directory, const struct build_id *id);
void debug_directory_free(struct debug_directory *directory);

#endif
