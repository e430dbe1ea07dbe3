#include "record/bpf/site.h"

#include "base/arena.h"
#include "base/escape.h"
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

static void describe_site(const struct site *site, struct buffer *text)
{
    size_t count = 0;
    VECTOR_EACH(route, &site->routes)
        count += route->enabling && !route->enabling->is_hidden;
    buffer_add_string(text, "  ");
    escape_line(text, site->name, strlen(site->name));
    buffer_add_string(text, count > 0 ? "\n" : " (completes other events, and records none)\n");
}

void sites_describe(const struct sites *sites, struct buffer *text)
{
    bool is_fragile = false;
    VECTOR_EACH(site, &sites->list) {
        const char *hooks = (*site)->kind->hooks;
        if (hooks && !strstr(buffer_text(text), hooks))
            buffer_add_string(text, hooks);
        describe_site(*site, text);
        is_fragile |= (*site)->is_fragile;
    }
    if (is_fragile)
        buffer_add_string(
            text, "  the fork and exec tracepoints (give threads their storage ahead of time)\n");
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
