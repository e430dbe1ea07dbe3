/* dtrace:::sample, whose events hold the kernel memory that BEGIN, END and ticks read. */
#ifndef RECORD_PROVIDERS_SAMPLE_H
#define RECORD_PROVIDERS_SAMPLE_H

#include "record/providers/provider.h"

/* The periods of the ticks that read memory. */
struct sample_schedule {
    const uint64_t *periods;
    size_t count;
};

/* No description matches it: the plan enables it by itself. The schedule must outlive it. */
struct probe sample_probe(const struct sample_schedule *schedule);

#endif
