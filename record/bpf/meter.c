#include "record/bpf/meter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"

enum {
    TIMED_EVERY = 17,     /* a prime, so that a workload's own rhythm does not choose the runs */
    LONGEST_RUN = 500000, /* nanoseconds; a longer one slept, or its virtual CPU was held up */
};

struct cpu_counts {
    struct meter_reading reading;
    uint64_t started; /* the time, during a timed run; otherwise 0 */
};

#define IN_COUNTS(member) ((int32_t)offsetof(struct cpu_counts, member))

bool meter_open(struct meter *meter, struct error *error)
{
    meter->counts_fd = load_table(BPF_MAP_TYPE_PERCPU_ARRAY, "dtrec_meter", sizeof(uint32_t),
                                  sizeof(struct cpu_counts), METER_GROUPS, error);
    if (meter->counts_fd < 0)
        return false;
    meter->switches_fd = load_array("dtrec_shed", METER_GROUPS, 1, (void **)&meter->is_shed, error);
    return meter->switches_fd >= 0;
}

void meter_close(struct meter *meter)
{
    if (meter->counts_fd > 0)
        close(meter->counts_fd);
    if (meter->is_shed)
        unload_array(meter->switches_fd, meter->is_shed, METER_GROUPS, 1);
    map_free(&meter->groups);
}

/* Hidden enablings complete other probes' events, and the census is what describes a hang. */
const struct enabling *meter_sheddable(const struct site *site)
{
    const struct enabling *found = NULL;
    VECTOR_EACH(route, &site->routes) {
        if (route->enabling && route->enabling->is_hidden)
            return NULL;
        found = found ? found : route->enabling;
    }
    return site->kind->start || site->kind->visits_tasks ? NULL : found;
}

/* Sites of one tracepoint share a program. Other sites go by provider, so pairs stay together. */
bool meter_enrol(struct meter *meter, struct kernel_types *kernel, struct site *site)
{
    const struct site_kind *kind = site->kind;
    bool is_tracepoint =
        kind->program_type == BPF_PROG_TYPE_TRACING && kind->attach_type == BPF_TRACE_RAW_TP;
    if (is_tracepoint && !kind->attach &&
        (site_is_on(site, kernel, "sys_enter") || site_is_on(site, kernel, "sys_exit"))) {
        site->shed_group = METER_SYSCALLS;
        return true;
    }
    const struct enabling *enabling = meter_sheddable(site);
    if (!enabling)
        return true;
    struct map_entry *entry = map_insert(
        &meter->groups, is_tracepoint ? site->btf_id : (uintptr_t)enabling->probe->owner);
    if (!entry)
        return false;
    if (entry->number == 0)
        entry->number = METER_SYSCALLS + 1 + meter->groups.count % (METER_GROUPS - 2);
    site->shed_group = (uint32_t)entry->number;
    return true;
}

bool meter_read(const struct meter *meter, uint32_t group, struct meter_reading *reading)
{
    int cpu_count = libbpf_num_possible_cpus();
    struct cpu_counts *counts = cpu_count > 0 ? calloc((size_t)cpu_count, sizeof *counts) : NULL;
    bool ok = counts && bpf_map_lookup_elem(meter->counts_fd, &group, counts) == 0;
    *reading = (struct meter_reading){0};
    for (int cpu = 0; ok && cpu < cpu_count; cpu++) {
        reading->runs += counts[cpu].reading.runs;
        reading->timed_runs += counts[cpu].reading.timed_runs;
        reading->nanoseconds += counts[cpu].reading.nanoseconds;
    }
    free(counts);
    return ok;
}

/* REG_PAYLOAD = this CPU's counts for the group. */
static void emit_find_counts(struct emitter *e, uint32_t group, struct label none)
{
    emit_store_constant(e, 4, FP, FRAME_READ, (int32_t)group);
    emit_map(e, R1, e->machine->meter.counts_fd);
    emit_address(e, R2, FP, FRAME_READ);
    emit_call(e, BPF_FUNC_map_lookup_elem);
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, none);
    emit_move(e, REG_PAYLOAD, R0);
}

/* Adds R0 to a count, and leaves the sum in R1. */
static void emit_add_to(struct emitter *e, int32_t count)
{
    emit_load(e, 8, R1, REG_PAYLOAD, count);
    emit_alu(e, BPF_ADD, R1, R0);
    emit_store(e, 8, REG_PAYLOAD, count, R1);
}

void emit_meter_start(struct emitter *e, uint32_t group)
{
    if (!e->machine->meter.is_shed)
        return;
    struct label done = emit_new_label(e);
    emit_find_counts(e, group, done);
    emit_store_constant(e, 8, REG_PAYLOAD, IN_COUNTS(started), 0);
    emit_constant(e, R0, 1);
    emit_add_to(e, IN_COUNTS(reading.runs));
    emit_alu_constant(e, BPF_MOD, R1, TIMED_EVERY);
    emit_jump_if_constant(e, BPF_JNE, R1, 1, done);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_store(e, 8, REG_PAYLOAD, IN_COUNTS(started), R0);
    emit_label(e, done);
}

void emit_meter_stop(struct emitter *e, uint32_t group)
{
    if (!e->machine->meter.is_shed)
        return;
    struct label done = emit_new_label(e);
    emit_find_counts(e, group, done);
    emit_load(e, 8, R0, REG_PAYLOAD, IN_COUNTS(started));
    emit_jump_if_constant(e, BPF_JEQ, R0, 0, done);
    emit_call(e, BPF_FUNC_ktime_get_ns);
    emit_load(e, 8, R1, REG_PAYLOAD, IN_COUNTS(started));
    emit_store_constant(e, 8, REG_PAYLOAD, IN_COUNTS(started), 0);
    emit_alu(e, BPF_SUB, R0, R1);
    emit_jump_if_constant(e, BPF_JGT, R0, LONGEST_RUN, done);
    emit_add_to(e, IN_COUNTS(reading.nanoseconds));
    emit_constant(e, R0, 1);
    emit_add_to(e, IN_COUNTS(reading.timed_runs));
    emit_label(e, done);
}

void emit_exit_if_shed(struct emitter *e)
{
    if (e->site->shed_group == METER_KEPT)
        return;
    emit_map_value(e, R0, e->machine->meter.switches_fd, e->site->shed_group);
    emit_load(e, 1, R0, R0, 0);
    emit_exit_if_constant(e, BPF_JNE, R0, 0);
}
