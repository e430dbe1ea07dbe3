/* A perf event dies with its CPU, stays dead when the CPU returns, and tells nobody. */
#ifndef RECORD_KERNEL_HOTPLUG_H
#define RECORD_KERNEL_HOTPLUG_H

#include <stdbool.h>
#include <stdint.h>

struct hotplug_watch {
    uint32_t cpu;
    uint64_t stamp; /* differs each time that the CPU comes online; 0 if that cannot be seen */
    uint64_t time_enabled;
};

/* Take it just before opening the event, with a read_format of PERF_FORMAT_TOTAL_TIME_ENABLED. */
struct hotplug_watch hotplug_watch_for(uint32_t cpu);

/* False for an `fd` of -1. A death may show only at the second call after it. */
bool hotplug_event_is_alive(struct hotplug_watch *watch, int fd);

#endif
