/* Builds and loads the BPF program of one site. */
#ifndef RECORD_BPF_PROGRAM_H
#define RECORD_BPF_PROGRAM_H

#include "base/map.h"
#include "record/site.h"

/*
 * Sets the site's `program_fd`, which the machine keeps. `numbers` maps the address of each
 * enabling to the number that its records carry.
 */
bool program_load(struct site *site, struct machine *machine, const struct map *numbers,
                  struct error *error);

#endif
