#include "record/bpf/site.h"

#include "base/arena.h"
#include "record/bpf/load.h"

struct site *sites_add(struct sites *sites, const struct site_kind *kind, const char *name,
                       struct error *error)
{
    struct site *site = name ? ARENA_NEW(sites->arena, struct site) : NULL;
    if (!site || !VECTOR_PUSH(&sites->list, site)) {
        error_begin_no_memory(error);
        return NULL;
    }
    *site = (struct site){.kind = kind, .name = name, .program_fd = -1, .link_fd = -1};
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

bool site_is_on(const struct site *site, struct kernel_types *kernel, const char *tracepoint)
{
    struct error ignored;
    return site->btf_fd == 0 && site->btf_id == load_find_tracepoint(kernel, tracepoint, &ignored);
}

bool site_add_route(struct site *site, struct site_route route, struct error *error)
{
    return VECTOR_PUSH(&site->routes, route) || error_no_memory(error);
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
