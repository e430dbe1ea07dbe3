/*
 * BPF has no helper for this. But the kernel wakes the readers of a perf event through such an
 * interrupt, so each CPU gets an event that asks for a wake-up after every sample. Nobody reads
 * it. Its buffer is mapped read-only, which makes the kernel overwrite it, so it never fills.
 */
#include "record/bpf/self_interrupt.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/kernel/hotplug.h"
#include "record/kernel/maps.h"
#include "record/kernel/privilege.h"

struct self_interrupt {
    int map_fd;
    uint32_t cpu_count;
    struct cpu_event {
        struct hotplug_watch watch;
        int fd;
        void *buffer;
    } events[];
};

static size_t buffer_size(void)
{
    return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

/* False with errno set. Close the event after a failure too. */
static bool open_event(struct self_interrupt *interrupt, uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attributes,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_RAW,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .wakeup_events = 1,
    };
    struct cpu_event *event = &interrupt->events[cpu];
    *event = (struct cpu_event){hotplug_watch_for(cpu), .buffer = MAP_FAILED};
    event->fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (event->fd >= 0)
        event->buffer = mmap(NULL, buffer_size(), PROT_READ, MAP_SHARED, event->fd, 0);
    return event->buffer != MAP_FAILED &&
           bpf_map_update_elem(interrupt->map_fd, &cpu, &event->fd, BPF_ANY) == 0;
}

static void close_event(const struct cpu_event *event)
{
    if (event->buffer != MAP_FAILED)
        munmap(event->buffer, buffer_size());
    if (event->fd >= 0)
        close(event->fd);
}

static bool open_events(struct self_interrupt *interrupt, struct machine *machine,
                        struct error *error)
{
    interrupt->map_fd = load_table(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "dtrec_interrupt",
                                   sizeof(uint32_t), sizeof(int), machine->rings.cpu_count, error);
    if (!machine_keep(machine, interrupt->map_fd, error))
        return false;
    while (interrupt->cpu_count < machine->rings.cpu_count) {
        uint32_t cpu = interrupt->cpu_count++;
        if (!open_event(interrupt, cpu) && errno != ENODEV) {
            error_begin(error, errno, "cannot open a perf event on CPU %u", cpu);
            privilege_explain(error);
            return false;
        }
    }
    return true;
}

struct self_interrupt *self_interrupt_open(struct machine *machine, struct error *error)
{
    struct self_interrupt *interrupt =
        calloc(1, sizeof *interrupt + machine->rings.cpu_count * sizeof *interrupt->events);
    if (!interrupt)
        error_begin_no_memory(error);
    else if (open_events(interrupt, machine, error))
        return interrupt;
    self_interrupt_close(interrupt);
    return NULL;
}

void self_interrupt_close(struct self_interrupt *interrupt)
{
    for (uint32_t cpu = 0; interrupt && cpu < interrupt->cpu_count; cpu++)
        close_event(&interrupt->events[cpu]);
    free(interrupt);
}

void self_interrupt_maintain(struct self_interrupt *interrupt)
{
    for (uint32_t cpu = 0; cpu < interrupt->cpu_count; cpu++) {
        struct cpu_event *event = &interrupt->events[cpu];
        if (hotplug_event_is_alive(&event->watch, event->fd))
            continue;
        close_event(event);
        open_event(interrupt, cpu);
    }
}

void emit_self_interrupt(struct emitter *e, const struct self_interrupt *interrupt)
{
    emit_store_constant(e, 8, FP, FRAME_READ, 0);
    emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    emit_map(e, R2, interrupt->map_fd);
    emit_constant(e, R3, (int64_t)BPF_F_CURRENT_CPU);
    emit_address(e, R4, FP, FRAME_READ);
    emit_constant(e, R5, sizeof(uint32_t));
    emit_call(e, BPF_FUNC_perf_event_output);
}
