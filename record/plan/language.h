/* What this machine offers the D compiler: its probes, its kernel's types and its variables. */
#ifndef RECORD_PLAN_LANGUAGE_H
#define RECORD_PLAN_LANGUAGE_H

#include "dlang/compile.h"
#include "record/providers/registry.h"

/* registry_match() for a description, which may also name a probe by its id. */
bool registry_match_description(struct registry *registry, const struct d_description *description,
                                struct probe_list *matches, struct error *error);

struct d_catalog registry_as_catalog(struct registry *registry);

#endif
