#include "record/kernel/online.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/units.h"

/* The list is like "0-3,8,10-11". */
static void add_ranges(struct online_cpus *online, const char *list)
{
    for (char *end; isdigit((unsigned char)*list); list = end + (*end == ',')) {
        uint64_t first = strtoul(list, &end, 10);
        uint64_t last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (uint64_t cpu = first; cpu <= last && cpu < ONLINE_MOST_CPUS; cpu++) {
            online->bits[cpu / 64] |= UINT64_C(1) << cpu % 64;
            online->count++;
        }
    }
}

bool online_cpus_read(struct online_cpus *online, struct error *error)
{
    struct buffer text = {0};
    *online = (struct online_cpus){0};
    bool ok = file_read("/sys/devices/system/cpu/online", 64 * KIB, &text, error);
    if (ok)
        add_ranges(online, buffer_text(&text));
    buffer_free(&text);
    return ok;
}
