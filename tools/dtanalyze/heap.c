/*
 * In a virtual machine, touching fresh memory takes a millisecond a megabyte, which is half of a
 * short question's time. A huge page takes a tenth of that, so the start of the heap asks for them.
 */
#include "tools/dtanalyze/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/units.h"

#if defined(M_TOP_PAD) && defined(MADV_HUGEPAGE) && !defined(__SANITIZE_ADDRESS__)

enum {
    HUGE_PAGE = 2 * MIB,
    HUGE_PART = 32 * MIB,
    LEAST_MAPPED = 4 * MIB, /* larger blocks have mappings of their own, and grow without a copy */
    FIRST_FILLER = 256 * KIB, /* more than a new heap has free, so that it grows */
    LATER_GROWTH = MIB,
    CORES_FOR_AN_ARENA = 4, /* only the first arena has the huge pages, but each has one lock */
};

void *heap_prepare(void)
{
    mallopt(M_ARENA_MAX, 1 + (int)(sysconf(_SC_NPROCESSORS_ONLN) - 1) / CORES_FOR_AN_ARENA);
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED);
    mallopt(M_TRIM_THRESHOLD, 2 * HUGE_PART);
    mallopt(M_TOP_PAD, HUGE_PART + 2 * HUGE_PAGE);
    char *filler = malloc(FIRST_FILLER);
    mallopt(M_TOP_PAD, LATER_GROWTH);
    if (!filler)
        return NULL;

    /* The filler then grows over all that lies before the first huge page. */
    size_t size = ROUND_UP((uintptr_t)filler + 2 * FIRST_FILLER, HUGE_PAGE) - (uintptr_t)filler;
    if ((uintptr_t)filler + size + HUGE_PART > (uintptr_t)sbrk(0) ||
        madvise(filler + size, HUGE_PART, MADV_HUGEPAGE) != 0)
        return filler;
    char *grown = realloc(filler, size);
    return grown ? grown : filler;
}

#else

void *heap_prepare(void)
{
    return NULL;
}

#endif
