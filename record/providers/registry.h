/* The probes that this machine offers. Providers are asked only when a pattern may match them. */
#ifndef RECORD_PROVIDERS_REGISTRY_H
#define RECORD_PROVIDERS_REGISTRY_H

#include "record/providers/provider.h"

struct registry;

struct probe_list {
    const struct probe **items;
    size_t count, capacity;
};

/* The notes and scope must outlive the registry. */
struct registry *registry_open(const struct scope_options *scope, const struct notes *notes,
                               struct error *error);
void registry_close(struct registry *registry);

/* NULL, with the error set, if the kernel has no BTF. */
struct kernel_types *registry_kernel(struct registry *registry, struct error *error);

/*
 * Appends the matching probes in order of id; free the list with VECTOR_FREE. A probe stays at one
 * address while the registry is open. BEGIN, END, ERROR and tick-N are not here: the analyzer
 * makes them.
 */
bool registry_match(struct registry *registry, const struct probe_pattern *pattern,
                    struct probe_list *matches, struct error *error);

/* Visits every probe in order of id, on a fresh registry. It is quicker than matching them all. */
bool registry_list(struct registry *registry, const struct probe_lister *lister,
                   struct error *error);

/* Appends the probe with this id, if there is one. */
bool registry_find(struct registry *registry, uint32_t id, struct probe_list *matches,
                   struct error *error);

/* Has providers watch for probes that appear later. A descriptor is readable when there is news. */
bool registry_watch(struct registry *registry, const struct machine *machine,
                    bool (*add_fd)(void *context, int fd, struct error *error), void *context,
                    struct error *error);
/* Appends what has appeared since the last call. */
bool registry_look(struct registry *registry, struct probe_news *news, struct error *error);

/* Has each provider add the sites for its share of the enablings. */
bool registry_place(struct registry *registry, struct enabling *const *enablings, size_t count,
                    struct sites *sites, struct error *error);

/* The probes that the providers of these enablings offer and that are not among them. */
bool registry_others(struct registry *registry, struct enabling *const *enablings, size_t count,
                     struct probe_list *others, struct error *error);

#endif
