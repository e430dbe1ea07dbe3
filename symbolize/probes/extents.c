#include "symbolize/probes/extents.h"

#include <string.h>

/* The one layout that linkers write: a count, then sorted pairs of 32-bit distances. */
static const uint8_t usual_start[] = {1, 0x1b, 0x03, 0x3b};

enum {
    HEADER_SIZE = 12
};

struct row {
    int32_t function, entry;
};

static struct row row_at(const uint8_t *table, size_t index)
{
    struct row row;
    memcpy(&row, table + HEADER_SIZE + index * sizeof row, sizeof row);
    return row;
}

/* An entry that gives another start than the table does has some other encoding. */
static bool read_entry(const struct elf_file *file, uint64_t address, struct extent *extent)
{
    struct {
        uint32_t length, common;
        int32_t start;
        uint32_t size;
    } entry;
    uint64_t offset;
    if (!elf_file_offset_of(file, address, &offset) ||
        !elf_file_read(file, offset, &entry, sizeof entry))
        return false;
    extent->size = entry.size;
    return address + 8 + (uint64_t)entry.start == extent->start;
}

bool extent_find(const struct elf_file *file, uint64_t address, struct extent *extent)
{
    struct elf_section section;
    size_t size;
    const uint8_t *table = elf_file_section_bytes(file, ".eh_frame_hdr", &size);
    if (!table || size < HEADER_SIZE || memcmp(table, usual_start, sizeof usual_start) != 0 ||
        !elf_file_find_section(file, ".eh_frame_hdr", &section))
        return false;
    size_t low = 0, high = (size - HEADER_SIZE) / sizeof(struct row);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (section.address + (uint64_t)row_at(table, middle).function <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return false;
    struct row row = row_at(table, low - 1);
    extent->start = section.address + (uint64_t)row.function;
    return read_entry(file, section.address + (uint64_t)row.entry, extent) &&
           extent_holds(*extent, address);
}
