/* Perf maps that the user names after the recording. A zeroed set is empty. */
#ifndef SYMBOLIZE_DEBUG_PERF_MAPS_H
#define SYMBOLIZE_DEBUG_PERF_MAPS_H

#include "base/error.h"
#include "base/notes.h"
#include "symbolize/jit_map.h"

struct given_map {
    const char *path; /* borrowed */
    struct jit_map map;
    bool was_applied;
};

struct given_maps {
    VECTOR(struct given_map) list;
    bool was_asked;
};

bool given_maps_add(struct given_maps *maps, const char *path, struct error *error);

/*
 * The code at an address of the generated code at `path`, or NULL. A map that is called
 * perf-PID.map is for that process only. An address that a map gives two names has neither.
 */
const struct symbol *given_maps_find(struct given_maps *maps, const char *path, uint64_t address,
                                     struct symbol *found);

/* Notes the maps that were for none of the processes asked about. */
void given_maps_free(struct given_maps *maps, const struct notes *notes);

#endif
