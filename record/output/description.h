/* What a capture says about the machine and the probes. Strings are kept in the arena. */
#ifndef RECORD_OUTPUT_DESCRIPTION_H
#define RECORD_OUTPUT_DESCRIPTION_H

#include "record/plan/plan.h"

/* Who, where and when. The recording starts at the time of this call. */
bool describe_machine(struct capture_info *info, const struct machine *machine, struct arena *arena,
                      struct error *error);

/* The names of the probes that the plan's providers offer and that it leaves out. */
bool describe_others(struct capture_info *info, struct registry *registry, const struct plan *plan,
                     struct arena *arena, struct error *error);

/* A probe's id, names and arguments, without its fields. */
struct capture_probe describe_names(const struct probe *probe);

bool describe_probe(struct capture_writer *writer, const struct enabling *enabling,
                    uint64_t attach_time, struct error *error);

#endif
