#include "record/providers/sampler.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/kernel/hotplug.h"
#include "record/kernel/online.h"
#include "record/kernel/privilege.h"
#include "record/stacks/stacks.h"

enum {
    SLOT_KERNEL_ADDRESS,
    SLOT_USER_ADDRESS
};

struct counter {
    int fd; /* -1 while the CPU is offline */
    struct hotplug_watch watch;
};

struct counters {
    uint32_t count;
    struct counter each[];
};

static const struct capture_argument arguments[] = {{"uintptr_t", 0}, {"uintptr_t", 1}};

/* The context starts with the interrupted registers. Kernel addresses have the top bit set. */
static void emit_arguments(struct emitter *e)
{
    if (((const struct sampler *)e->site->data)->is_fault) {
        emit_store_constant(e, 8, FP, FRAME_SLOT(0), 1);
        emit_load(e, 8, R0, R1, emit_offset(e, "bpf_perf_event_data", "addr"));
        emit_store(e, 8, FP, FRAME_SLOT(1), R0);
        emit_constant(e, R0, 0);
        return;
    }
    struct label user = emit_new_label(e);
    const char *counter = emit_has_member(e, "pt_regs", "ip") ? "ip" : "pc";
    emit_load(e, 8, R2, R1, emit_offset(e, "pt_regs", counter));
    emit_constant(e, R3, 0);
    emit_jump_if_constant(e, BPF_JSGE, R2, 0, user);
    emit_move(e, R3, R2);
    emit_constant(e, R2, 0);
    emit_label(e, user);
    emit_store(e, 8, FP, FRAME_SLOT(SLOT_KERNEL_ADDRESS), R3);
    emit_store(e, 8, FP, FRAME_SLOT(SLOT_USER_ADDRESS), R2);
    emit_constant(e, R0, 0);
}

/* -1 with errno set on failure; ENODEV means that the CPU is offline. */
static int open_counter(const struct site *site, uint32_t cpu)
{
    const struct sampler *sampler = site->data;
    struct perf_event_attr attributes = {
        .type = sampler->type,
        .size = sizeof attributes,
        .config = sampler->config,
        .sample_period = sampler->period,
        .sample_type = sampler->is_fault ? PERF_SAMPLE_ADDR : 0,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
        .exclude_user = sampler->excludes_user,
        .exclude_kernel = sampler->excludes_kernel,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, site->program_fd) != 0) {
        int code = errno;
        close(fd);
        errno = code;
        return -1;
    }
    return fd;
}

static bool attach(struct site *site, struct machine *machine, struct error *error)
{
    uint32_t cpu_count = machine->rings.cpu_count;
    struct counters *counters = calloc(1, sizeof *counters + cpu_count * sizeof *counters->each);
    if (!counters)
        return error_no_memory(error);
    site->state = counters;
    for (; counters->count < cpu_count; counters->count++) {
        counters->each[counters->count].watch = hotplug_watch_for(counters->count);
        int fd = open_counter(site, counters->count);
        if (fd < 0 && errno != ENODEV) {
            error_begin(error, errno, "cannot sample CPU %u", counters->count);
            privilege_explain_perf(error);
            return false;
        }
        counters->each[counters->count].fd = fd;
    }
    return true;
}

static void explain(const struct site *site, struct error *error)
{
    const struct sampler *sampler = site->data;
    if (sampler->type != PERF_TYPE_SOFTWARE &&
        (error->system_code == ENOENT || error->system_code == EOPNOTSUPP)) {
        error_begin(error, 0,
                    "this machine has no such hardware counter; most virtual machines "
                    "have no PMU at all");
        error_add_detail(error, "sample time with profile-99, or a software event such as "
                                "cpc:::page_faults-all-100");
    }
}

static void maintain(struct site *site, struct machine *machine)
{
    (void)machine;
    struct counters *counters = site->state;
    struct online_cpus online;
    struct error ignored;
    online_cpus_read(&online, &ignored);
    for (uint32_t cpu = 0; cpu < counters->count; cpu++) {
        struct counter *counter = &counters->each[cpu];
        if (counter->fd < 0 ? !online_cpus_has(&online, cpu)
                            : hotplug_event_is_alive(&counter->watch, counter->fd))
            continue;
        if (counter->fd >= 0)
            close(counter->fd);
        counter->watch = hotplug_watch_for(cpu);
        counter->fd = open_counter(site, cpu);
    }
}

static void detach(struct site *site)
{
    struct counters *counters = site->state;
    for (uint32_t cpu = 0; counters && cpu < counters->count; cpu++)
        if (counters->each[cpu].fd >= 0)
            close(counters->each[cpu].fd);
    free(counters);
}

static const struct site_kind sampler_kind = {
    .program_type = BPF_PROG_TYPE_PERF_EVENT,
    .emit_arguments = emit_arguments,
    .attach = attach,
    .explain = explain,
    .maintain = maintain,
    .detach = detach,
};

bool sampler_offer(struct provider_context *context, const char *provider, const char *name,
                   const struct sampler *sampler, struct error *error)
{
    VECTOR_EACH(offered, &context->probes)
        if (strcmp((*offered)->name, name) == 0)
            return true;
    struct fact facts[] = {fact_of_slot("arg0", SLOT_KERNEL_ADDRESS),
                           fact_of_slot("arg1", SLOT_USER_ADDRESS)};
    if (!sampler->is_fault) {
        facts[0].field.flags = FIELD_IS_KERNEL_ADDRESS;
        facts[0].finish = stacks_finish_kernel_address;
        facts[1].finish = stacks_finish_user_address;
        facts[0].needs_stacks = facts[1].needs_stacks = true;
    }
    struct probe probe = {
        .provider = provider,
        .module = sampler->is_fault ? "vmlinux" : "",
        .function = "",
        .name = arena_string(context->arena, name),
        .arguments = arguments,
        .argument_count = COUNT_OF(arguments),
        .facts = arena_copy(context->arena, facts, sizeof facts),
        .fact_count = COUNT_OF(facts),
        .data = arena_copy(context->arena, sampler, sizeof *sampler),
    };
    if (!probe.name || !probe.facts || !probe.data)
        return error_no_memory(error);
    return provider_offer(context, &probe, error);
}

bool sampler_place(struct provider_context *context, struct enabling *enabling, struct sites *sites,
                   struct error *error)
{
    const struct probe *probe = enabling->probe;
    const char *name = arena_printf(context->arena, "perf event %s on each CPU", probe->name);
    struct site *site = sites_add(sites, &sampler_kind, name, error);
    if (!site)
        return false;
    site->data = probe->data;
    site->is_fragile = true;
    return site_add_route(site, (struct site_route){.enabling = enabling}, error);
}
