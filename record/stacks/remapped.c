#include "record/stacks/remapped.h"

#include <unistd.h>

#include "record/stacks/procfs.h"

enum {
    MAX_GAP = 64 << 20, /* between two segments of one file */
    /* Text is remapped as a program starts, while a JIT compiler goes on making such regions. */
    MAX_MISSES = 16,
};

struct search {
    struct images *images;
    struct image_owner owner;
    uint64_t now;
    struct mapping *mapping;
};

/* What lies above the copy is either more of the text, or the start of the next segment. */
static bool find_offset(const struct elf_file *file, const struct region *above, uint64_t start,
                        uint64_t *offset)
{
    size_t count;
    const struct elf_segment *text = elf_file_segments(file, &count);
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (; count > 0; text++, count--) {
        const struct elf_segment *next = above->is_executable ? text : text + 1;
        if (!text->executable ||
            (!above->is_executable && (count == 1 || above->offset != next->offset / page * page)))
            continue;
        uint64_t address = next->address + (above->offset - next->offset) - (above->start - start);
        *offset = address - text->address + text->offset;
        if (address - text->address / page * page < text->address % page + text->file_size)
            return true;
    }
    return false;
}

static void restore_listed(const struct search *search, const struct region *region)
{
    const struct region *above = region->above;
    if (!above || above->offset == 0 || above->start - region->end > MAX_GAP)
        return;
    struct image *image = images_find(search->images, above, search->owner, search->now);
    uint64_t offset;
    if (image && image->binary &&
        find_offset(binary_file(image->binary), above, search->mapping->start, &offset)) {
        search->mapping->backing = image;
        search->mapping->offset = offset;
    }
}

static bool try_region(void *context, const struct region *region)
{
    const struct search *search = context;
    if (region->start <= search->mapping->start && search->mapping->end <= region->end)
        restore_listed(search, region);
    return region->end <= search->mapping->start;
}

void remapped_restore(struct images *images, const struct region *region, struct image_owner owner,
                      uint64_t now, struct mapping *mapping)
{
    struct search search = {images, owner, now, mapping};
    struct image *copy = mapping->backing;
    if (region->is_listed) {
        restore_listed(&search, region);
    } else if (copy->remap_misses < MAX_MISSES) {
        procfs_each_region(owner.pid, try_region, &search);
        copy->remap_misses += mapping->backing == copy;
    }
}
