/* The fbt provider: entry to and return from kernel functions, by fentry and fexit or by kprobes.
 */
#include <bpf/btf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/probe_names.h"
#include "record/bpf/frame.h"
#include "record/providers/typed.h"

enum {
    IS_ENTRY,
    IS_RETURN
};

static const char *const side_names[] = {"entry", "return"};

#if defined(__x86_64__)
static const char *const argument_registers[] = {"di", "si", "dx", "cx", "r8", "r9"};
static const char result_register[] = "ax";
#else
static const char *const argument_registers[] = {"regs[0]", "regs[1]", "regs[2]", "regs[3]",
                                                 "regs[4]", "regs[5]", "regs[6]", "regs[7]"};
static const char result_register[] = "regs[0]";
#endif

static bool offer_function(struct provider_context *context, struct kernel_module *module,
                           uint32_t id, const struct probe_pattern *pattern, struct error *error)
{
    const struct btf_type *type = btf__type_by_id(module->btf, id);
    const char *name = btf_is_func(type) ? btf__name_by_offset(module->btf, type->name_off) : NULL;
    if (!name || !glob_matches(pattern->function, name))
        return true;
    for (uint32_t side = IS_ENTRY; side <= IS_RETURN; side++) {
        struct probe probe = {.id = 2 * (module->first_number + id - module->first_type) + side,
                              .provider = "fbt",
                              .module = module->name,
                              .function = name,
                              .name = side_names[side],
                              .key = side};
        struct typed_origin origin = {module, id, .is_named = glob_is_literal(pattern->function)};
        if (!typed_offer(context, probe, origin, type->type,
                         side == IS_ENTRY ? SIGNATURE_CALL : SIGNATURE_RETURN, error))
            return false;
    }
    return true;
}

/* The same pattern is asked about several times. */
static bool publish_once(struct provider_context *context, const struct probe_pattern *pattern)
{
    VECTOR_EACH(known, &context->published)
        if (strcmp((*known)->module, pattern->module) == 0 &&
            strcmp((*known)->function, pattern->function) == 0 &&
            strcmp((*known)->name, pattern->name) == 0)
            return true;
    struct probe_pattern kept = {"fbt", arena_string(context->arena, pattern->module),
                                 arena_string(context->arena, pattern->function),
                                 arena_string(context->arena, pattern->name)};
    return kept.module && kept.function && kept.name && provider_publish_request(context, &kept);
}

static bool offer(struct provider_context *context, const struct probe_pattern *pattern,
                  struct error *error)
{
    if (!context->kernel ||
        !(glob_matches(pattern->name, "entry") || glob_matches(pattern->name, "return")))
        return true;
    struct typed_state *state = typed_state(context, error);
    if (!state)
        return false;
    VECTOR_EACH(module, &state->modules->list) {
        if (!probe_module_matches(pattern->module, "fbt", module->name))
            continue;
        for (uint32_t id = module->first_type; id < module->end_type; id++)
            if (!offer_function(context, module, id, pattern, error))
                return false;
    }
    return context->probes.count == 0 || publish_once(context, pattern) || error_no_memory(error);
}

static const struct typed_origin *origin_of(const struct site *site)
{
    return ((const struct probe *)site->data)->data;
}

static bool is_return(const struct site *site)
{
    return ((const struct probe *)site->data)->key == IS_RETURN;
}

/* The helpers give plain numbers whatever the type, where the context would refuse some. */
static void emit_trampoline_arguments(struct emitter *e)
{
    const struct signature *signature = origin_of(e->site)->signature;
    for (uint32_t i = 0, word = 0; i < signature->count; i++) {
        emit_store_constant(e, 8, FP, FRAME_READ, 0);
        emit_load(e, 8, R1, FP, FRAME_CONTEXT);
        if (!is_return(e->site)) {
            emit_constant(e, R2, word);
            emit_address(e, R3, FP, FRAME_READ);
            emit_call(e, BPF_FUNC_get_func_arg);
            word += signature->types[i].size > 8 ? 2 : 1;
        } else if (i == 1) {
            emit_address(e, R2, FP, FRAME_READ);
            emit_call(e, BPF_FUNC_get_func_ret);
        }
        emit_load(e, 8, R0, FP, FRAME_READ);
        emit_typed_slot(e, signature, i);
    }
    emit_constant(e, R0, 0);
}

/* Arguments past the registers lie on the stack, after the return address where there is one. */
static void emit_kprobe_argument(struct emitter *e, uint32_t word)
{
    emit_load(e, 8, R1, FP, FRAME_CONTEXT);
    if (word < COUNT_OF(argument_registers)) {
        emit_load(e, 8, R0, R1, emit_offset(e, "pt_regs", argument_registers[word]));
        return;
    }
    uint32_t place =
        word - (uint32_t)COUNT_OF(argument_registers) + emit_has_member(e, "pt_regs", "ip");
    emit_load(e, 8, R0, R1, emit_offset(e, "pt_regs", "sp"));
    emit_read_kernel(e, 8, R0, R0, 8 * (int32_t)place);
}

static void emit_kprobe_arguments(struct emitter *e)
{
    const struct signature *signature = origin_of(e->site)->signature;
    for (uint32_t i = 0, word = 0; i < signature->count; i++) {
        if (!is_return(e->site))
            emit_kprobe_argument(e, word);
        else if (i == 1)
            emit_load(e, 8, R0, R1, emit_offset(e, "pt_regs", result_register));
        else
            emit_constant(e, R0, 0);
        word += signature->types[i].size > 8 ? 2 : 1;
        emit_typed_slot(e, signature, i);
    }
    emit_constant(e, R0, 0);
}

static bool kprobe_event_type(uint32_t *type, struct error *error)
{
    struct buffer text = {0};
    bool ok = file_read("/sys/bus/event_source/devices/kprobe/type", 64, &text, error);
    *type = (uint32_t)strtoul(buffer_text(&text), NULL, 10);
    buffer_free(&text);
    return ok || error_set(error, "this kernel has neither fentry nor kprobes");
}

static bool attach_kprobe(struct site *site, struct machine *machine, struct error *error)
{
    const struct probe *probe = site->data;
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .config = is_return(site),
        .kprobe_func = (uintptr_t)probe->function,
    };
    if (!kprobe_event_type(&attributes.type, error))
        return false;
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return error_system(error, errno, "the kernel refused both fentry and a kprobe");
    return machine_keep(machine, fd, error) &&
           (ioctl(fd, PERF_EVENT_IOC_SET_BPF, site->program_fd) == 0 ||
            error_system(error, errno, "the kernel would not attach the BPF program"));
}

static void explain(const struct site *site, struct error *error)
{
    (void)site;
    if (error->system_code == EPERM || error->system_code == EACCES)
        error_add_detail(error, "kernel lockdown or a security policy forbids tracing kernel "
                                "functions here, or kprobes lack CAP_SYS_ADMIN");
    else if (error->system_code != 0)
        error_add_detail(error, "the function may be inlined, run only at boot, or be marked as "
                                "unsafe to trace");
    error_add_detail(error,
                     "tracepoints need neither: see dtrec -l -P sdt, and the syscall, sched, "
                     "io and fsinfo providers");
}

static const struct site_kind kprobe_kind = {
    .program_type = BPF_PROG_TYPE_KPROBE,
    .emit_arguments = emit_kprobe_arguments,
    .attach = attach_kprobe,
    .explain = explain,
};

#define TRAMPOLINE(side)                                                      \
    {                                                                         \
        .program_type = BPF_PROG_TYPE_TRACING, .attach_type = (side),         \
        .emit_arguments = emit_trampoline_arguments, .fallback = &kprobe_kind \
    }

static const struct site_kind trampoline_kinds[] = {TRAMPOLINE(BPF_TRACE_FENTRY),
                                                    TRAMPOLINE(BPF_TRACE_FEXIT)};

static bool place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    (void)context;
    for (size_t i = 0; i < count; i++) {
        const struct probe *probe = enablings[i]->probe;
        const struct typed_origin *origin = probe->data;
        if (!typed_place(&trampoline_kinds[probe->key], enablings[i], count, sites, error))
            return false;
        struct site *site = sites->list.items[sites->list.count - 1];
        site->btf_id = origin->id;
        site->btf_fd = kernel_module_btf_fd(origin->module);
        if (site->btf_fd < 0)
            site->kind = &kprobe_kind;
    }
    return true;
}

const struct provider fbt_provider = {
    .name = "fbt",
    .first_id = 2000000,
    .numbers_probes = true,
    .offer = offer,
    .place = place,
    .close = typed_close,
};
