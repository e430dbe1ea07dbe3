/* Sites that a perf event on every CPU fires. Their arguments are the interrupted addresses. */
#ifndef RECORD_PROVIDERS_SAMPLER_H
#define RECORD_PROVIDERS_SAMPLER_H

#include "record/providers/provider.h"

/* What to count, and how much of it lies between two samples. */
struct sampler {
    uint32_t type; /* as in struct perf_event_attr */
    uint64_t config, period;
    bool excludes_user, excludes_kernel;
    bool is_fault; /* instead of the usual arguments: 1, and the address that faulted */
};

/* Offers a probe with arg0, the kernel's address, and arg1, the user's; one of them is 0. */
bool sampler_offer(struct provider_context *context, const char *provider, const char *name,
                   const struct sampler *sampler, struct error *error);

/* A provider's `place_one` for such probes. */
bool sampler_place(struct provider_context *context, struct enabling *enabling, struct sites *sites,
                   struct error *error);

#endif
