/* Gets hold of the very file that a process has mapped. */
#ifndef RECORD_STACKS_REACH_H
#define RECORD_STACKS_REACH_H

#include "record/stacks/region.h"
#include "symbolize/elf/file.h"

/*
 * NULL if no way leads to an ELF file with the region's build ID or inode. `path` is the region's,
 * without the mark of a deleted file. The processes may have gone.
 */
struct elf_file *reach_mapped_file(const struct region *region, const char *path, uint32_t pid,
                                   uint32_t parent);

#endif
