#include "record/catalog.h"

#include "base/glob.h"

struct catalog {
    struct arena arena;
    struct kernel_types *kernel;
    struct error kernel_error; /* why `kernel` is NULL */
    size_t provider_count;
    struct provider_context *contexts; /* parallel to provider_table */
};

struct catalog *catalog_open(const struct scope_options *scope, const struct notes *notes,
                             struct error *error)
{
    struct catalog *catalog = calloc(1, sizeof *catalog);
    size_t count = 0;
    while (provider_table[count])
        count++;
    if (catalog)
        catalog->contexts = arena_array(&catalog->arena, count, sizeof *catalog->contexts);
    if (!catalog || !catalog->contexts) {
        free(catalog);
        error_begin_no_memory(error);
        return NULL;
    }
    catalog->provider_count = count;
    catalog->kernel = kernel_types_open(&catalog->kernel_error);
    for (size_t i = 0; i < count; i++)
        catalog->contexts[i] = (struct provider_context){
            .arena = &catalog->arena, .kernel = catalog->kernel, .notes = notes, .scope = scope};
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    for (size_t i = 0; i < catalog->provider_count; i++) {
        if (provider_table[i]->close)
            provider_table[i]->close(&catalog->contexts[i]);
        VECTOR_FREE(&catalog->contexts[i].probes);
    }
    kernel_types_close(catalog->kernel);
    arena_free(&catalog->arena);
    free(catalog);
}

struct kernel_types *catalog_kernel(struct catalog *catalog, struct error *error)
{
    if (!catalog->kernel)
        *error = catalog->kernel_error;
    return catalog->kernel;
}

bool provider_offer(struct provider_context *context, const struct probe *probe,
                    struct error *error)
{
    struct probe *copy = arena_copy(context->arena, probe, sizeof *probe);
    return (copy && VECTOR_PUSH(&context->probes, copy)) || error_no_memory(error);
}

bool probe_matches(const struct probe *probe, const struct probe_pattern *pattern)
{
    return glob_matches(pattern->function, probe->function) &&
           glob_matches(pattern->name, probe->name) &&
           glob_matches(pattern->provider, probe->provider) &&
           glob_matches(pattern->module, probe->module);
}

bool catalog_match(struct catalog *catalog, const struct probe_pattern *pattern,
                   struct probe_list *matches, struct error *error)
{
    for (size_t i = 0; i < catalog->provider_count; i++) {
        const struct provider *provider = provider_table[i];
        struct provider_context *context = &catalog->contexts[i];
        if (provider->name && !glob_matches(pattern->provider, provider->name))
            continue;
        if (!provider->offer(context, pattern, error))
            return false;
        for (size_t at = 0; at < context->probes.count; at++) {
            struct probe *probe = context->probes.items[at];
            probe->owner = provider;
            probe->id = provider->first_id + (uint32_t)at;
            if (probe_matches(probe, pattern) && !VECTOR_PUSH(matches, probe))
                return error_no_memory(error);
        }
    }
    return true;
}

bool catalog_place(struct catalog *catalog, struct enabling *const *enablings, size_t count,
                   struct sites *sites, struct error *error)
{
    sites->arena = &catalog->arena;
    sites->kernel = catalog_kernel(catalog, error);
    VECTOR(struct enabling *) share = {0};
    bool ok = sites->kernel && (VECTOR_RESERVE(&share, count) || error_no_memory(error));
    for (size_t i = 0; ok && i < catalog->provider_count; i++) {
        share.count = 0;
        for (size_t at = 0; at < count; at++)
            if (enablings[at]->probe->owner == provider_table[i])
                share.items[share.count++] = enablings[at];
        if (share.count > 0)
            ok = provider_table[i]->place(&catalog->contexts[i], share.items, share.count, sites,
                                          error);
    }
    VECTOR_FREE(&share);
    return ok;
}

static bool add_others(const struct provider *provider, const struct provider_context *context,
                       struct enabling *const *enablings, size_t count, struct probe_list *others)
{
    bool *is_enabled = calloc(context->probes.count + 1, sizeof *is_enabled);
    if (!is_enabled)
        return false;
    bool is_used = false;
    for (size_t at = 0; at < count; at++)
        if (enablings[at]->probe->owner == provider)
            is_used = is_enabled[enablings[at]->probe->id - provider->first_id] = true;
    bool ok = true;
    for (size_t at = 0; ok && is_used && at < context->probes.count; at++)
        ok = is_enabled[at] || VECTOR_PUSH(others, context->probes.items[at]);
    free(is_enabled);
    return ok;
}

bool catalog_others(struct catalog *catalog, struct enabling *const *enablings, size_t count,
                    struct probe_list *others, struct error *error)
{
    for (size_t i = 0; i < catalog->provider_count; i++)
        if (!add_others(provider_table[i], &catalog->contexts[i], enablings, count, others))
            return error_no_memory(error);
    return true;
}
