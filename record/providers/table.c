#include "record/providers/provider.h"

/* In order of probe id. */
const struct provider *const provider_table[] = {
    &syscall_provider,  &sample_provider,
    &profile_provider,  &cpc_provider,
    &sched_provider,    &long_wait_provider,
    &throttle_provider, &proc_provider,
    &oom_provider,      &vminfo_provider,
    &sysinfo_provider,  &lockstat_provider,
    &io_provider,       &fsinfo_provider,
    &ip_provider,       &tcp_provider,
    &udp_provider,      &census_provider,
    &sdt_provider,      &user_provider,
    &fbt_provider,      NULL,
};
