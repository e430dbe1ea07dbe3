/*
 * A dead event's clock stands still, but reading an event interrupts its CPU and waits for the
 * answer, which on a busy virtual machine takes milliseconds. So that is the last resort. The
 * kernel removes a CPU's topology directory when the CPU goes, and the next one has another inode.
 */
#include "record/kernel/hotplug.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define NEVER UINT64_MAX /* a stamp that no CPU will have */

static uint64_t stamp_of(uint32_t cpu)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The file changes only once the CPU has started or stopped. One that cannot stop has none. */
static bool is_offline(uint32_t cpu)
{
    char path[64];
    struct buffer text = {0};
    struct error ignored;
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/online", cpu);
    bool offline = file_read(path, 16, &text, &ignored) && buffer_text(&text)[0] == '0';
    buffer_free(&text);
    return offline;
}

/* A CPU that is still starting accepts an event, whose clock runs though it never fires. */
struct hotplug_watch hotplug_watch_for(uint32_t cpu)
{
    return (struct hotplug_watch){.cpu = cpu, .stamp = is_offline(cpu) ? NEVER : stamp_of(cpu)};
}

bool hotplug_event_is_alive(struct hotplug_watch *watch, int fd)
{
    if (fd < 0)
        return false;
    if (watch->stamp != 0)
        return watch->stamp == stamp_of(watch->cpu);
    struct {
        uint64_t count, time_enabled;
    } reading;
    if (read(fd, &reading, sizeof reading) != sizeof reading ||
        reading.time_enabled == watch->time_enabled)
        return false;
    watch->time_enabled = reading.time_enabled;
    return true;
}
