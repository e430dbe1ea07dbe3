#include "record/providers/provider.h"

/* In order of probe id. */
const struct provider *const provider_table[] = {
    &syscall_provider,
    &sample_provider,
    &profile_provider,
    NULL,
};
