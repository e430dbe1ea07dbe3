/* Where functions start and end, by the unwind table, which even a stripped file has. */
#ifndef SYMBOLIZE_PROBES_EXTENTS_H
#define SYMBOLIZE_PROBES_EXTENTS_H

#include "symbolize/elf/file.h"

struct extent {
    uint64_t start, size;
};

static inline bool extent_holds(struct extent extent, uint64_t address)
{
    return address - extent.start < extent.size;
}

/* False if no entry of .eh_frame_hdr covers the address. */
bool extent_find(const struct elf_file *file, uint64_t address, struct extent *extent);

#endif
