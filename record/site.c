#include "record/site.h"

#include <linux/btf.h>

#include "base/arena.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"

struct site *sites_add(struct sites *sites, const struct site_kind *kind, const char *name,
                       struct error *error)
{
    struct site *site = name ? ARENA_NEW(sites->arena, struct site) : NULL;
    if (!site || !VECTOR_PUSH(&sites->list, site)) {
        error_begin_no_memory(error);
        return NULL;
    }
    *site = (struct site){.kind = kind, .name = name, .program_fd = -1};
    return site;
}

struct site *sites_add_tracepoint(struct sites *sites, const struct site_kind *kind,
                                  const char *tracepoint, struct error *error)
{
    uint32_t id = load_find_tracepoint(sites->kernel, tracepoint, error);
    if (id == 0)
        return NULL;
    const char *name = arena_printf(sites->arena, "tracepoint %s", tracepoint);
    struct site *site = sites_add(sites, kind, name, error);
    if (site)
        site->btf_id = id;
    return site;
}

bool site_add_route(struct site *site, struct site_route route, struct error *error)
{
    return VECTOR_PUSH(&site->routes, route) || error_no_memory(error);
}

static int load_helper(const struct site *site, struct machine *machine,
                       const struct program_target *target, void (*emit_body)(struct emitter *),
                       struct error *error)
{
    static const struct site_kind plain;
    struct site helper = {.kind = &plain, .state = site->state};
    struct emitter e = {machine->kernel, machine, &helper, .error = error};
    emit_store(&e, 8, FP, FRAME_CONTEXT, R1);
    emit_body(&e);
    emit_exit(&e);
    return load_program(&e, target);
}

bool site_add_hook(const struct site *site, struct machine *machine, const char *tracepoint,
                   void (*emit_hook)(struct emitter *), struct error *error)
{
    struct program_target target = {
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = BPF_TRACE_RAW_TP,
        .btf_id = load_find_tracepoint(machine->kernel, tracepoint, error),
    };
    int program = target.btf_id ? load_helper(site, machine, &target, emit_hook, error) : -1;
    return machine_keep(machine, program, error) &&
           machine_keep(machine, load_tracing_link(program, error), error);
}

bool site_iterate(const struct site *site, struct machine *machine, const char *iterator,
                  void (*emit_visit)(struct emitter *), struct error *error)
{
    struct program_target target = {
        .type = BPF_PROG_TYPE_TRACING,
        .attach_type = BPF_TRACE_ITER,
        .btf_id = kernel_types_find(machine->kernel, iterator, BTF_KIND_FUNC),
    };
    return load_run_iterator(load_helper(site, machine, &target, emit_visit, error), error);
}

void sites_free(struct sites *sites)
{
    VECTOR_EACH(site, &sites->list) {
        if ((*site)->kind->detach)
            (*site)->kind->detach(*site);
        VECTOR_FREE(&(*site)->routes);
    }
    VECTOR_FREE(&sites->list);
}
