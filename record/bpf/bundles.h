/*
 * The kernel charges about as much for calling a program as the program takes to write an event.
 * So the plain sites of one tracepoint form a bundle, which is one program. The bundles are
 * verified side by side, since that is most of what starting takes.
 */
#ifndef RECORD_BPF_BUNDLES_H
#define RECORD_BPF_BUNDLES_H

#include "base/map.h"
#include "record/bpf/site.h"

/*
 * Marks the sites that it has loaded `is_bundled`, and gives the first of each bundle the
 * `program_fd`. A bundle that the kernel refuses is left to be loaded site by site, which either
 * works or names the cause.
 */
bool bundles_load(struct site *const *sites, size_t count, struct machine *machine,
                  const struct map *numbers, struct error *error);

#endif
