/* The sdt provider: every tracepoint of the kernel and its modules, with its raw arguments. */
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

#include "base/glob.h"
#include "record/providers/typed.h"

#define TYPE_PREFIX "btf_trace_"

/* Each tracepoint has a typedef of a pointer to its function type. */
static bool offer_tracepoint(struct provider_context *context, struct kernel_module *module,
                             uint32_t id, const struct probe_pattern *pattern, struct error *error)
{
    const struct btf_type *type = btf__type_by_id(module->btf, id);
    const char *name = btf_is_typedef(type) ? btf__name_by_offset(module->btf, type->name_off) : "";
    if (strncmp(name, TYPE_PREFIX, strlen(TYPE_PREFIX)) != 0)
        return true;
    name += strlen(TYPE_PREFIX);
    const struct btf_type *pointer = btf__type_by_id(module->btf, type->type);
    if (!btf_is_ptr(pointer) || !btf_is_func_proto(btf__type_by_id(module->btf, pointer->type)))
        return true;
    struct probe probe = {.id = module->first_number + id - module->first_type,
                          .provider = "sdt",
                          .module = module->name,
                          .function = "",
                          .name = name};
    struct typed_origin origin = {module, id, .is_named = strcmp(pattern->name, name) == 0};
    return typed_offer(context, probe, origin, pointer->type, SIGNATURE_TRACEPOINT, error);
}

/* A tracepoint's name never has a dash, as those of most other probes do. */
static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    if (!context->kernel || !glob_matches(pattern->function, "") ||
        (glob_is_literal(pattern->name) && strchr(pattern->name, '-')))
        return true;
    struct typed_state *state = typed_state(context, error);
    if (!state)
        return false;
    VECTOR_EACH(module, &state->modules->list)
        for (uint32_t id = module->first_type; id < module->end_type; id++)
            if (!offer_tracepoint(context, module, id, pattern, error))
                return false;
    return true;
}

static void emit_arguments(struct emitter *e)
{
    const struct probe *probe = e->site->data;
    const struct signature *signature = ((const struct typed_origin *)probe->data)->signature;
    for (uint32_t i = 0; i < signature->count; i++) {
        emit_load(e, 8, R0, R1, 8 * (int32_t)i);
        emit_typed_slot(e, signature, i);
    }
    emit_constant(e, R0, 0);
}

/* By name, which reaches a module's tracepoints without CAP_SYS_ADMIN. */
static bool attach(struct site *site, struct machine *machine, struct error *error)
{
    const struct probe *probe = site->data;
    int link = bpf_raw_tracepoint_open(probe->name, site->program_fd);
    if (link < 0)
        return error_system(error, errno, "the kernel would not attach the BPF program");
    return machine_keep(machine, link, error);
}

static const struct site_kind tracepoint_kind = {
    .program_type = BPF_PROG_TYPE_RAW_TRACEPOINT,
    .emit_arguments = emit_arguments,
    .attach = attach,
};

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    (void)context;
    for (size_t i = 0; i < count; i++)
        if (!typed_place(&tracepoint_kind, enablings[i], count, sites, error))
            return false;
    return true;
}

const struct provider sdt_provider = {
    .name = "sdt",
    .first_id = 10000,
    .numbers_probes = true,
    .offer = offer,
    .place = place,
    .close = typed_close,
};
