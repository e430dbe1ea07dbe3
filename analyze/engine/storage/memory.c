#include "analyze/engine/storage/memory.h"

#include "base/units.h"

#define FIXED_LIMIT (256 * MIB)
#define REGION_SPAN (UINT64_C(1) << REGION_SHIFT)

void memory_init(struct memory *memory, const struct d_options *options, struct account *account)
{
    *memory = (struct memory){.account = account};
    for (size_t i = 0; i < REGION_COUNT; i++)
        memory->limits[i] = FIXED_LIMIT;
    memory->limits[REGION_DYNAMIC] = REGION_SPAN; /* dynvarsize comes first */
    memory->limits[REGION_SCRATCH] = (uint64_t)options->values[D_OPTION_SCRATCHSIZE];
}

void memory_free(struct memory *memory)
{
    for (size_t i = 0; i < REGION_COUNT; i++)
        buffer_free(&memory->regions[i]);
}

uint64_t memory_allocate(struct memory *memory, enum region region, uint64_t size)
{
    struct buffer *bytes = &memory->regions[region];
    uint64_t limit = memory->limits[region];
    if (size > limit || bytes->size + size > limit)
        return 0;
    if (UNLIKELY(bytes->size + size > memory->peaks[region])) {
        bytes->failed |=
            !account_change(memory->account, memory->peaks[region], bytes->size + size);
        if (bytes->failed)
            return 0;
        memory->peaks[region] = bytes->size + size;
    }
    uint64_t address = memory_base(region) + bytes->size;
    buffer_fill(bytes, 0, ROUND_UP(size, 8));
    return bytes->failed ? 0 : address;
}

char *memory_find(const struct memory *memory, uint64_t address, size_t *size)
{
    enum region region = memory_region_of(address);
    uint64_t offset = address % REGION_SPAN;
    if (region == REGION_COUNT || offset >= memory->regions[region].size)
        return NULL;
    *size = memory->regions[region].size - offset;
    return memory->regions[region].data + offset;
}
