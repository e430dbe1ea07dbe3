/* What a file's DWARF says about an address: the functions inlined there, and the source lines. */
#ifndef SYMBOLIZE_DEBUG_SOURCE_H
#define SYMBOLIZE_DEBUG_SOURCE_H

#include "symbolize/elf/file.h"

enum {
    SOURCE_MAX_LEVELS = 64
};

/* The strings last as long as the index, and may be NULL. */
struct source_level {
    const char *function; /* perhaps mangled */
    const char *path;
    uint32_t line; /* 0 if unknown */
};

struct source_index;

/* NULL if the file has no DWARF. The file must outlive the index. */
struct source_index *source_index_open(const struct elf_file *file);
void source_index_close(struct source_index *index);

/* The file into which dwz moved what several debug files have in common. Its size is 0 if none. */
struct build_id source_index_supplement(const struct source_index *index);
/* Must come before any lookup. The supplement must outlive the index. */
void source_index_use_supplement(struct source_index *index, const struct source_index *supplement);

/*
 * The number of levels at a link-time address, innermost first. The last is the function that
 * really has the frame, and the others were inlined into it.
 */
size_t source_index_find(struct source_index *index, uint64_t address,
                         struct source_level levels[SOURCE_MAX_LEVELS]);

#endif
