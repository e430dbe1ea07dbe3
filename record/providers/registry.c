#include "record/providers/registry.h"

#include "base/glob.h"
#include "base/map.h"
#include "base/probe_names.h"

struct registry {
    struct arena arena;
    struct kernel_types *kernel;
    struct error kernel_error; /* why `kernel` is NULL */
    size_t provider_count;
    struct provider_context *contexts; /* parallel to provider_table */
};

struct registry *registry_open(const struct scope_options *scope, const struct notes *notes,
                               struct error *error)
{
    struct registry *registry = calloc(1, sizeof *registry);
    size_t count = 0;
    while (provider_table[count])
        count++;
    if (registry)
        registry->contexts = arena_array(&registry->arena, count, sizeof *registry->contexts);
    if (!registry || !registry->contexts) {
        free(registry);
        error_begin_no_memory(error);
        return NULL;
    }
    registry->provider_count = count;
    registry->kernel = kernel_types_open(&registry->kernel_error);
    for (size_t i = 0; i < count; i++)
        registry->contexts[i] = (struct provider_context){.arena = &registry->arena,
                                                          .table = provider_table[i]->table,
                                                          .kernel = registry->kernel,
                                                          .notes = notes,
                                                          .scope = scope,
                                                          .first_id = provider_table[i]->first_id};
    return registry;
}

void registry_close(struct registry *registry)
{
    if (!registry)
        return;
    for (size_t i = 0; i < registry->provider_count; i++) {
        if (provider_table[i]->close)
            provider_table[i]->close(&registry->contexts[i]);
        VECTOR_FREE(&registry->contexts[i].probes);
        VECTOR_FREE(&registry->contexts[i].published);
    }
    kernel_types_close(registry->kernel);
    arena_free(&registry->arena);
    free(registry);
}

struct kernel_types *registry_kernel(struct registry *registry, struct error *error)
{
    if (!registry->kernel)
        *error = registry->kernel_error;
    return registry->kernel;
}

bool provider_offer(struct provider_context *context, const struct probe *probe,
                    struct error *error)
{
    struct probe *copy = arena_copy(context->arena, probe, sizeof *probe);
    return (copy && VECTOR_PUSH(&context->probes, copy)) || error_no_memory(error);
}

bool provider_publish_name(struct provider_context *context, const struct probe_pattern *name)
{
    struct probe probe = {.provider = name->provider,
                          .module = name->module,
                          .function = name->function,
                          .name = name->name};
    struct probe *kept = arena_copy(context->arena, &probe, sizeof probe);
    return probe.provider && kept && VECTOR_PUSH(&context->published, kept);
}

bool provider_publish_request(struct provider_context *context, const struct probe_pattern *pattern)
{
    struct probe_pattern marked = *pattern;
    marked.provider = arena_printf(context->arena, "%c%s", PROBE_REQUEST_MARK, pattern->provider);
    return provider_publish_name(context, &marked);
}

bool probe_matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return glob_matches(pattern->function, probe->function) &&
           glob_matches(pattern->name, probe->name) &&
           glob_matches(pattern->provider, probe->provider) &&
           probe_module_matches(pattern->module, probe->provider, probe->module);
}

static void number_new_probes(struct registry *registry, size_t index)
{
    const struct provider *provider = provider_table[index];
    struct provider_context *context = &registry->contexts[index];
    for (size_t at = context->probes.count; at-- > 0 && !context->probes.items[at]->owner;) {
        struct probe *probe = context->probes.items[at];
        probe->owner = provider;
        probe->id = provider->first_id + (provider->numbers_probes ? probe->id : (uint32_t)at);
    }
}

static bool ask_provider(struct registry *registry, size_t index,
                         const struct probe_pattern *pattern, struct error *error)
{
    bool ok = provider_table[index]->offer(&registry->contexts[index], pattern, error);
    number_new_probes(registry, index);
    return ok;
}

static bool match_provider(struct registry *registry, size_t index,
                           const struct probe_pattern *pattern, struct probe_list *matches,
                           struct error *error)
{
    if (!ask_provider(registry, index, pattern, error))
        return false;
    VECTOR_EACH(probe, &registry->contexts[index].probes)
        if (probe_matches(*probe, pattern) && !VECTOR_PUSH(matches, *probe))
            return error_no_memory(error);
    return true;
}

/* Looking into processes is slow, and `read:entry` should not have to wait for it. */
bool registry_match(struct registry *registry, const struct probe_pattern *pattern,
                    struct probe_list *matches, struct error *error)
{
    size_t before = matches->count;
    for (size_t i = 0; i < registry->provider_count; i++) {
        const char *name = provider_table[i]->name;
        if (name && glob_matches(pattern->provider, name) &&
            !match_provider(registry, i, pattern, matches, error))
            return false;
    }
    for (size_t i = 0; i < registry->provider_count && matches->count == before; i++)
        if (!provider_table[i]->name && !match_provider(registry, i, pattern, matches, error))
            return false;
    return true;
}

bool registry_watch(struct registry *registry, const struct machine *machine,
                    bool (*add_fd)(void *context, int fd, struct error *error), void *context,
                    struct error *error)
{
    for (size_t i = 0; i < registry->provider_count; i++) {
        int fd = -1;
        if (provider_table[i]->watch &&
            (!provider_table[i]->watch(&registry->contexts[i], machine, &fd, error) ||
             (fd >= 0 && !add_fd(context, fd, error))))
            return false;
    }
    return true;
}

bool registry_list(struct registry *registry, const struct probe_lister *lister,
                   struct error *error)
{
    for (size_t i = 0; i < registry->provider_count; i++) {
        struct provider_context *context = &registry->contexts[i];
        context->lister = lister;
        bool ok = ask_provider(registry, i, &(struct probe_pattern){"", "", "", ""}, error);
        context->lister = NULL;
        if (!ok)
            return false;
        VECTOR_EACH(probe, &context->probes)
            lister->visit(lister->context, *probe);
    }
    return true;
}

bool registry_look(struct registry *registry, struct probe_news *news, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < registry->provider_count; i++) {
        if (provider_table[i]->look) {
            ok = provider_table[i]->look(&registry->contexts[i], news, error);
            number_new_probes(registry, i);
        }
    }
    return ok;
}

bool registry_find(struct registry *registry, uint32_t id, struct probe_list *matches,
                   struct error *error)
{
    size_t after = registry->provider_count;
    while (after > 0 && provider_table[after - 1]->first_id > id)
        after--;
    if (after == 0)
        return true;
    if (!ask_provider(registry, after - 1, &(struct probe_pattern){"", "", "", ""}, error))
        return false;
    VECTOR_EACH(probe, &registry->contexts[after - 1].probes)
        if ((*probe)->id == id)
            return VECTOR_PUSH(matches, *probe) || error_no_memory(error);
    return true;
}

static bool place_share(const struct provider *provider, struct provider_context *context,
                        struct enabling *const *enablings, size_t count, struct sites *sites,
                        struct error *error)
{
    if (provider->place)
        return provider->place(context, enablings, count, sites, error);
    for (size_t i = 0; i < count; i++)
        if (!provider->place_one(context, enablings[i], sites, error))
            return false;
    return true;
}

bool registry_place(struct registry *registry, struct enabling *const *enablings, size_t count,
                    struct sites *sites, struct error *error)
{
    sites->arena = &registry->arena;
    sites->kernel = registry_kernel(registry, error);
    VECTOR(struct enabling *) share = {0};
    bool ok = sites->kernel && (VECTOR_RESERVE(&share, count) || error_no_memory(error));
    for (size_t i = 0; ok && i < registry->provider_count; i++) {
        share.count = 0;
        for (size_t at = 0; at < count; at++)
            if (enablings[at]->probe->owner == provider_table[i])
                share.items[share.count++] = enablings[at];
        if (share.count > 0)
            ok = place_share(provider_table[i], &registry->contexts[i], share.items, share.count,
                             sites, error);
    }
    VECTOR_FREE(&share);
    return ok;
}

/* Several descriptors may offer probes under one provider's name. */
static bool is_same_provider(const struct provider *one, const struct provider *other)
{
    return one == other || (one && one->name && other->name && strcmp(one->name, other->name) == 0);
}

static bool add_others(const struct provider *provider, const struct provider_context *context,
                       struct enabling *const *enablings, size_t count, struct probe_list *others)
{
    struct map enabled = {0};
    bool ok = true;
    for (size_t at = 0; ok && at < count; at++)
        if (is_same_provider(enablings[at]->probe->owner, provider) && !enablings[at]->is_hidden)
            ok = map_insert(&enabled, enablings[at]->probe->id) != NULL;
    for (size_t at = 0; ok && enabled.count > 0 && at < context->probes.count; at++)
        ok = map_find(&enabled, context->probes.items[at]->id) ||
             VECTOR_PUSH(others, context->probes.items[at]);
    VECTOR_EACH(name, &context->published)
        ok = ok && VECTOR_PUSH(others, *name);
    map_free(&enabled);
    return ok;
}

bool registry_others(struct registry *registry, struct enabling *const *enablings, size_t count,
                     struct probe_list *others, struct error *error)
{
    for (size_t i = 0; i < registry->provider_count; i++)
        if (!add_others(provider_table[i], &registry->contexts[i], enablings, count, others))
            return error_no_memory(error);
    return true;
}
