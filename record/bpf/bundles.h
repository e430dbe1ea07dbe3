/*
 * The kernel charges about as much for calling a program as the program takes to write an event.
 * So the plain sites of one tracepoint form a bundle, which is one program. The bundles, and the
 * programs of other sites, are verified side by side, since that is most of what starting takes.
 */
#ifndef RECORD_BPF_BUNDLES_H
#define RECORD_BPF_BUNDLES_H

#include "base/map.h"
#include "record/bpf/site.h"

/*
 * Gives the first site of each program that it has loaded the `program_fd`, and marks those of
 * bundles `is_bundled`. What the kernel refuses is left to be loaded site by site, which either
 * works or names the cause.
 */
bool bundles_load(struct site *const *sites, size_t count, struct machine *machine,
                  const struct map *numbers, struct error *error);

#endif
