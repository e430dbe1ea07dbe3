#include "record/plan/language.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>

#include "symbolize/kallsyms.h"

bool registry_match_description(struct registry *registry, const struct d_description *description,
                                struct probe_list *matches, struct error *error)
{
    struct probe_pattern pattern = {description->provider, description->module,
                                    description->function, description->name};
    if (description->id != 0)
        return registry_find(registry, description->id, matches, error);
    return registry_match(registry, &pattern, matches, error);
}

static bool visit_matches(void *context, const struct d_description *description,
                          d_probe_visitor *visit, void *state, struct error *error)
{
    struct probe_list matches = {0};
    bool ok = registry_match_description(context, description, &matches, error);
    for (size_t i = 0; ok && i < matches.count; i++) {
        const struct probe *probe = matches.items[i];
        const char *types[CAPTURE_MAX_ARGUMENTS];
        for (uint32_t at = 0; at < probe->argument_count; at++)
            types[at] = probe->arguments[at].type;
        visit(state, &(struct d_probe){probe->provider, probe->module, probe->function, probe->name,
                                       types, probe->argument_count});
    }
    VECTOR_FREE(&matches);
    return ok;
}

static bool give_kernel_types(void *context, const void **bytes, size_t *size, struct error *error)
{
    struct kernel_types *kernel = registry_kernel(context, error);
    if (!kernel)
        return false;
    uint32_t raw_size;
    *bytes = btf__raw_data(kernel_types_btf(kernel), &raw_size);
    *size = raw_size;
    return *bytes || error_no_memory(error);
}

static bool give_kernel_symbol(void *context, const char *name, uint64_t *address,
                               struct error *error)
{
    (void)context;
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return error_system(error, errno, "cannot open /proc/kallsyms");
    bool found = kallsyms_find(file, name, address);
    fclose(file);
    if (!found) {
        error_begin(error, 0, "/proc/kallsyms has no symbol %s", name);
        return error_hint(error, "a kernel lists its variables only with CONFIG_KALLSYMS_ALL=y");
    }
    if (*address != 0)
        return true;
    error_begin(error, 0, "the kernel hides the address of %s", name);
    return error_hint(error, "seeing it takes CAP_SYSLOG, and kernel.kptr_restrict below 2");
}

struct d_catalog registry_as_catalog(struct registry *registry)
{
    return (struct d_catalog){registry, visit_matches, give_kernel_types, give_kernel_symbol};
}
