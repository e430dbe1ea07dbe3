/* Gets hold of the very file that a process has mapped. */
#ifndef RECORD_STACKS_REACH_H
#define RECORD_STACKS_REACH_H

#include "record/stacks/region.h"
#include "symbolize/elf/file.h"

/*
 * Tries /proc's links, then the path under the roots of the process, of its parent and of the
 * recorder, and under `root` unless that is NULL. NULL if none is an ELF file with the region's
 * build ID or inode. `path` is the region's, without " (deleted)". Either process may have exited.
 */
struct elf_file *reach_mapped_file(const struct region *region, const char *path, uint32_t pid,
                                   uint32_t parent, const int *root);

#endif
