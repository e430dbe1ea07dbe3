/* Which CPUs are online. A virtual machine often has a few, out of hundreds that are possible. */
#ifndef RECORD_KERNEL_ONLINE_H
#define RECORD_KERNEL_ONLINE_H

#include <stdint.h>

#include "base/error.h"

enum {
    ONLINE_MOST_CPUS = 8192 /* the most that a kernel can be built for */
};

struct online_cpus {
    uint32_t count;
    uint64_t bits[ONLINE_MOST_CPUS / 64];
};

bool online_cpus_read(struct online_cpus *online, struct error *error);

static inline bool online_cpus_has(const struct online_cpus *online, uint32_t cpu)
{
    return cpu < ONLINE_MOST_CPUS && (online->bits[cpu / 64] >> cpu % 64 & 1);
}

#endif
