#include "record/bpf/hooks.h"

#include <linux/btf.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"

static int load_hook(const struct machine *machine, enum bpf_attach_type attach_type,
                     uint32_t btf_id, void (*emit_body)(struct emitter *), void *state,
                     struct error *error)
{
    static const struct site_kind plain;
    struct site site = {.kind = &plain, .state = state};
    struct emitter e = {machine->kernel, machine, &site, .error = error};
    emit_store(&e, 8, FP, FRAME_CONTEXT, R1);
    emit_body(&e);
    emit_exit(&e);
    return load_program(
        &e, &(struct program_target){BPF_PROG_TYPE_TRACING, attach_type, .btf_id = btf_id});
}

bool hook_add(struct machine *machine, const char *tracepoint, void (*emit_body)(struct emitter *),
              void *state, struct error *error)
{
    uint32_t id = load_find_tracepoint(machine->kernel, tracepoint, error);
    int program = id ? load_hook(machine, BPF_TRACE_RAW_TP, id, emit_body, state, error) : -1;
    return machine_keep(machine, program, error) &&
           machine_keep(machine, load_tracing_link(program, error), error);
}

int hook_load_for_function(const struct machine *machine, const char *function,
                           void (*emit_body)(struct emitter *), void *state, struct error *error)
{
    uint32_t id = kernel_types_find(machine->kernel, function, BTF_KIND_FUNC);
    if (id != 0)
        return load_hook(machine, BPF_TRACE_FENTRY, id, emit_body, state, error);
    error_begin(error, 0, "this kernel has no such function");
    return -1;
}

bool hook_iterate(struct machine *machine, const char *iterator,
                  void (*emit_body)(struct emitter *), void *state, struct error *error)
{
    uint32_t id = kernel_types_find(machine->kernel, iterator, BTF_KIND_FUNC);
    return load_run_iterator(load_hook(machine, BPF_TRACE_ITER, id, emit_body, state, error),
                             error);
}
