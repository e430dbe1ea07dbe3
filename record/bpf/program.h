/* Builds the BPF program of a site, or of several that are attached at the same place. */
#ifndef RECORD_BPF_PROGRAM_H
#define RECORD_BPF_PROGRAM_H

#include "base/map.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"

/*
 * Emits the sites, to run in turn, into an emitter that has only its kernel, machine and error.
 * `numbers` maps the address of each enabling to the number that its records carry.
 */
void program_emit(struct emitter *e, struct site *const *sites, size_t count,
                  struct machine *machine, const struct map *numbers);

struct program_target program_target_of(const struct site *site);

/* For a site with a program to itself: sets its `program_fd`, which the machine keeps. */
bool program_load(struct site *site, struct machine *machine, const struct map *numbers,
                  struct error *error);

#endif
