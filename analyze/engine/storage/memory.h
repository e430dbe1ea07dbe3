/*
 * The memory that D pointers reach. Each region has a range of addresses that no Linux kernel or
 * process uses, and every access is checked against the region's size. Any other address is the
 * recorded kernel's; see recorded.h.
 */
#ifndef ANALYZE_ENGINE_STORAGE_MEMORY_H
#define ANALYZE_ENGINE_STORAGE_MEMORY_H

#include "base/budget.h"
#include "base/buffer.h"
#include "dlang/options.h"

enum region {
    REGION_STATIC,    /* global and this-> structs and arrays */
    REGION_DYNAMIC,   /* those of self-> and of associative arrays */
    REGION_SCRATCH,   /* alloca() and copyin(), until the clause ends: but see kept_scratch */
    REGION_TEMPORARY, /* values that needed an address, until the clause ends */
    REGION_STRING,    /* strings that did, likewise; read-only, as are those below */
    REGION_LITERAL,   /* string literals that needed an address */
    REGION_ZERO,      /* what a struct or array holds before it is assigned */
    REGION_COUNT
};

struct memory {
    struct buffer regions[REGION_COUNT];
    uint64_t limits[REGION_COUNT];
    size_t kept_scratch;          /* bytes that this-> pointers may reach, until the firing ends */
    uint64_t peaks[REGION_COUNT]; /* the greatest size that each has had */
    struct account *account;
};

enum {
    REGION_SHIFT = 40,
    FIRST_REGION = 0x7d0000,
};

static inline uint64_t memory_base(enum region region)
{
    return (uint64_t)(FIRST_REGION + region) << REGION_SHIFT;
}

/* REGION_COUNT for an address outside them all. */
static inline enum region memory_region_of(uint64_t address)
{
    return (enum region)MIN_OF((address >> REGION_SHIFT) - FIRST_REGION, REGION_COUNT);
}

void memory_init(struct memory *memory, const struct d_options *options, struct account *account);
void memory_free(struct memory *memory);

static inline void memory_end_clause(struct memory *memory)
{
    memory->regions[REGION_SCRATCH].size = memory->kept_scratch;
    memory->regions[REGION_TEMPORARY].size = 0;
    memory->regions[REGION_STRING].size = 0;
}

/*
 * The address of `size` zeroed bytes, aligned to 8. This moves the region's bytes.
 * It gives 0 past the region's limit, and when memory runs out: then the region has `failed`.
 */
uint64_t memory_allocate(struct memory *memory, enum region region, uint64_t size);

/* The bytes from an address to the end of its region, or NULL if it is in none. */
char *memory_find(const struct memory *memory, uint64_t address, size_t *size);

#endif
