/* Finds the separate debug file of a binary. A file made for another build is never returned. */
#ifndef SYMBOLIZE_DEBUG_SEARCH_H
#define SYMBOLIZE_DEBUG_SEARCH_H

#include "symbolize/elf/file.h"

/*
 * Looks where the binary's own system keeps debug files: by build ID under /usr/lib/debug, then by
 * its debug link. `root` is that system's root directory and `path` the binary's name there.
 */
struct elf_file *debug_search_system(const struct elf_file *binary, int root, const char *path);

/* The file at `path` under `root`, if it has this build ID. */
struct elf_file *debug_open_matching(int root, const char *path, const struct build_id *id);

#endif
