/* The probes that this machine offers. Providers are asked only when a pattern may match them. */
#ifndef RECORD_CATALOG_H
#define RECORD_CATALOG_H

#include "record/providers/provider.h"

struct catalog;

struct probe_list {
    const struct probe **items;
    size_t count, capacity;
};

/* The notes and scope must outlive the catalog. */
struct catalog *catalog_open(const struct scope_options *scope, const struct notes *notes,
                             struct error *error);
void catalog_close(struct catalog *catalog);

/* NULL, with the error set, if the kernel has no BTF. */
struct kernel_types *catalog_kernel(struct catalog *catalog, struct error *error);

/*
 * Appends the matching probes in order of id; free the list with VECTOR_FREE. A probe stays at one
 * address while the catalog is open. BEGIN, END, ERROR and tick-N are not here: the analyzer
 * makes them.
 */
bool catalog_match(struct catalog *catalog, const struct probe_pattern *pattern,
                   struct probe_list *matches, struct error *error);

/* Has each provider add the sites for its share of the enablings. */
bool catalog_place(struct catalog *catalog, struct enabling *const *enablings, size_t count,
                   struct sites *sites, struct error *error);

/* The probes that the providers of these enablings offer and that are not among them. */
bool catalog_others(struct catalog *catalog, struct enabling *const *enablings, size_t count,
                    struct probe_list *others, struct error *error);

#endif
