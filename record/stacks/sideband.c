#include "record/stacks/sideband.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/units.h"
#include "record/bpf/machine.h"
#include "record/kernel/hotplug.h"
#include "record/kernel/online.h"
#include "record/kernel/privilege.h"
#include "record/stacks/sideband_hooks.h"

enum {
    DATA_SIZE = 256 << 10,
    MAX_RECORD_SIZE = PATH_MAX + 256,
    MAX_KERNEL_BUILD_ID = 20,
};

#define HOTPLUG_CHECK_PERIOD (200 * NS_PER_MS)

/* Every record ends with its time. */
struct raw_record {
    struct perf_event_header header;
    union {
        struct {
            uint32_t pid, tid;
            uint64_t start, size, offset;
            union {
                struct {
                    uint32_t major, minor;
                    uint64_t inode, generation;
                };
                struct {
                    uint8_t build_id_size, reserved[3], build_id[MAX_KERNEL_BUILD_ID];
                };
            };
            uint32_t protection, flags;
            char path[PATH_MAX];
        } map;
        struct {
            uint32_t pid, parent, tid;
        } task;
        struct {
            uint64_t start;
            uint32_t size;
            uint16_t type, flags;
            char name[PATH_MAX];
        } symbol;
        char bytes[MAX_RECORD_SIZE];
    };
};

struct listener {
    int fd; /* -1 while the CPU is offline */
    struct perf_event_mmap_page *page;
    uint64_t complete_until; /* nothing was missed on this CPU before this time */
    struct hotplug_watch watch;
};

struct sideband {
    struct sideband_hooks *hooks; /* if set, there are no listeners */
    int epoll_fd;
    size_t page_size;
    uint64_t checked_at;
    uint32_t cpu_count;
    struct listener listeners[];
};

static int open_event(uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = 1,
        .mmap = 1,
        .mmap2 = 1,
        .build_id = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .ksymbol = 1,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void stop_listening(const struct sideband *sideband, struct listener *listener)
{
    if (listener->page)
        munmap(listener->page, sideband->page_size + DATA_SIZE);
    if (listener->fd >= 0)
        close(listener->fd);
    *listener = (struct listener){.fd = -1};
}

/* On failure errno says why. */
static bool start_listening(struct sideband *sideband, uint32_t cpu, uint64_t now)
{
    struct listener *listener = &sideband->listeners[cpu];
    *listener = (struct listener){.watch = hotplug_watch_for(cpu), .complete_until = now};
    listener->fd = open_event(cpu);
    if (listener->fd < 0)
        return false;
    void *memory = mmap(NULL, sideband->page_size + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                        listener->fd, 0);
    listener->page = memory == MAP_FAILED ? NULL : memory;
    if (listener->page && epoll_ctl(sideband->epoll_fd, EPOLL_CTL_ADD, listener->fd,
                                    &(struct epoll_event){.events = EPOLLIN}) == 0)
        return true;
    int code = errno;
    stop_listening(sideband, listener);
    errno = code;
    return false;
}

static bool start_all(struct sideband *sideband, uint64_t now, struct error *error)
{
    sideband->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (sideband->epoll_fd < 0)
        return error_system(error, errno, "cannot make an epoll descriptor");
    for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++)
        if (!start_listening(sideband, cpu, now) && errno != ENODEV)
            return error_system(error, errno, "cannot follow the mappings made on CPU %u", cpu);
    return true;
}

/* Debian's and Ubuntu's kernels can forbid perf events to a process that may load BPF. */
static bool start_hooks(struct sideband *sideband, const struct machine *machine, uint64_t now,
                        struct error *error)
{
    if (error->system_code != EACCES && error->system_code != EPERM)
        return false;
    for (; sideband->cpu_count > 0; sideband->cpu_count--)
        stop_listening(sideband, &sideband->listeners[sideband->cpu_count - 1]);
    struct error refusal;
    sideband->hooks = sideband_hooks_open(machine, now, &refusal);
    if (sideband->hooks)
        return true;
    privilege_explain_perf(error);
    return error_hint(error, "BPF cannot stand in for perf events here: %s", refusal.message);
}

struct sideband *sideband_open(const struct machine *machine, uint64_t now, struct error *error)
{
    uint32_t cpu_count = machine->rings.cpu_count;
    struct sideband *sideband = malloc(sizeof *sideband + cpu_count * sizeof(struct listener));
    if (!sideband) {
        error_begin_no_memory(error);
        return NULL;
    }
    *sideband = (struct sideband){
        .page_size = (size_t)getpagesize(), .checked_at = now, .cpu_count = cpu_count};
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        sideband->listeners[cpu] = (struct listener){.fd = -1};
    if (start_all(sideband, now, error) || start_hooks(sideband, machine, now, error))
        return sideband;
    sideband_close(sideband);
    return NULL;
}

void sideband_close(struct sideband *sideband)
{
    if (!sideband)
        return;
    for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++)
        stop_listening(sideband, &sideband->listeners[cpu]);
    sideband_hooks_close(sideband->hooks);
    if (sideband->epoll_fd >= 0)
        close(sideband->epoll_fd);
    free(sideband);
}

int sideband_fd(const struct sideband *sideband)
{
    return sideband->hooks ? sideband_hooks_fd(sideband->hooks) : sideband->epoll_fd;
}

static struct region region_of(const struct raw_record *raw)
{
    struct region region = {.start = raw->map.start,
                            .end = raw->map.start + raw->map.size,
                            .offset = raw->map.offset,
                            .path = raw->map.path};
    if (raw->header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        region.build_id = build_id_from(raw->map.build_id,
                                        MIN_OF(raw->map.build_id_size, sizeof raw->map.build_id));
        return region;
    }
    region.device = (uint64_t)raw->map.major << 32 | raw->map.minor;
    region.inode = raw->map.inode;
    region.generation = raw->map.generation;
    return region;
}

/* False for a record that says nothing about code. */
static bool decode(const struct raw_record *raw, struct sideband_report *report)
{
    report->pid = raw->task.pid;
    switch (raw->header.type) {
    case PERF_RECORD_MMAP2:
        report->kind = REPORT_MAP;
        report->region = region_of(raw);
        return true;
    case PERF_RECORD_COMM:
        report->kind = REPORT_EXEC;
        return raw->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
        report->kind = REPORT_FORK;
        report->parent = raw->task.parent;
        return raw->task.pid == raw->task.tid;
    case PERF_RECORD_EXIT:
        report->kind = REPORT_EXIT;
        return raw->task.pid == raw->task.tid;
    case PERF_RECORD_KSYMBOL:
        report->kind = REPORT_BPF_PROGRAM;
        report->region.start = raw->symbol.start;
        report->region.end = raw->symbol.start + raw->symbol.size;
        report->region.path =
            raw->symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? "" : raw->symbol.name;
        return raw->symbol.type == PERF_RECORD_KSYMBOL_TYPE_BPF;
    default:
        return false;
    }
}

static bool add_gap(struct report_batch *batch, uint64_t time)
{
    return VECTOR_PUSH(&batch->reports, (struct sideband_report){.kind = REPORT_GAP, .time = time});
}

static bool add_record(struct listener *listener, const struct raw_record *raw,
                       struct report_batch *batch)
{
    if (raw->header.type == PERF_RECORD_LOST)
        return add_gap(batch, listener->complete_until);
    struct sideband_report report = {0};
    memcpy(&report.time, (const char *)raw + raw->header.size - sizeof report.time,
           sizeof report.time);
    listener->complete_until = report.time;
    if (!decode(raw, &report))
        return true;
    if (report.region.path) {
        report.region.path = arena_string(&batch->paths, report.region.path);
        if (!report.region.path)
            return false;
    }
    return VECTOR_PUSH(&batch->reports, report);
}

static void copy_out(const struct listener *listener, uint64_t position, void *bytes, size_t size)
{
    const char *data = (const char *)listener->page + listener->page->data_offset;
    size_t at = position % DATA_SIZE, first = MIN_OF(size, DATA_SIZE - at);
    memcpy(bytes, data + at, first);
    memcpy((char *)bytes + first, data, size - first);
}

/* The kernel reports a loss only with its next record, so a full ring also counts as a loss. */
static bool read_ring(struct listener *listener, struct report_batch *batch)
{
    uint64_t head = __atomic_load_n(&listener->page->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = listener->page->data_tail;
    bool ok = true, was_full = head - tail > DATA_SIZE - MAX_RECORD_SIZE;
    for (struct raw_record raw; ok && tail < head; tail += raw.header.size) {
        copy_out(listener, tail, &raw.header, sizeof raw.header);
        if (raw.header.size < sizeof raw.header + sizeof(uint64_t) || raw.header.size > sizeof raw)
            break;
        copy_out(listener, tail, &raw, raw.header.size);
        ok = add_record(listener, &raw, batch);
    }
    __atomic_store_n(&listener->page->data_tail, head, __ATOMIC_RELEASE);
    return ok && (!(was_full || tail < head) || add_gap(batch, listener->complete_until));
}

static bool follow_hotplug(struct sideband *sideband, uint64_t now, struct report_batch *batch)
{
    /* A CPU's event may have stopped shortly before the last check without that check showing it.
     */
    uint64_t since = sideband->checked_at - MIN_OF(sideband->checked_at, 2 * HOTPLUG_CHECK_PERIOD);
    sideband->checked_at = now;
    struct online_cpus online;
    struct error ignored;
    online_cpus_read(&online, &ignored);
    for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++) {
        struct listener *listener = &sideband->listeners[cpu];
        if (listener->fd < 0 ? !online_cpus_has(&online, cpu)
                             : hotplug_event_is_alive(&listener->watch, listener->fd))
            continue;
        stop_listening(sideband, listener);
        if (start_listening(sideband, cpu, now) && !add_gap(batch, since))
            return false;
    }
    return true;
}

static int by_time(const void *left, const void *right)
{
    return COMPARE(((const struct sideband_report *)left)->time,
                   ((const struct sideband_report *)right)->time);
}

bool sideband_read(struct sideband *sideband, uint64_t now, struct report_batch *batch)
{
    batch->reports.count = 0;
    arena_free(&batch->paths);
    if (sideband->hooks && !sideband_hooks_read(sideband->hooks, now, batch))
        return false;
    for (uint32_t cpu = 0; cpu < sideband->cpu_count; cpu++)
        if (sideband->listeners[cpu].page && !read_ring(&sideband->listeners[cpu], batch))
            return false;
    if (now >= sideband->checked_at + HOTPLUG_CHECK_PERIOD && !follow_hotplug(sideband, now, batch))
        return false;
    VECTOR_SORT(&batch->reports, by_time);
    return true;
}

void report_batch_free(struct report_batch *batch)
{
    VECTOR_FREE(&batch->reports);
    arena_free(&batch->paths);
}
