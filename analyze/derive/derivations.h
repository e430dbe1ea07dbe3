/*
 * Probes and facts that a capture lacks and its events imply, worked out for one program.
 *
 * They are offered as probe definitions: a derived probe comes after the recorded ones, and a
 * derived fact is one more field in a copy of its probe. So the compiler, the honesty checks and
 * the engine treat both as recorded. deriver.h makes the events that go with the definitions.
 *
 * A pipe derives nothing, since its probes are not known in advance.
 */
#ifndef ANALYZE_DERIVE_DERIVATIONS_H
#define ANALYZE_DERIVE_DERIVATIONS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/notes.h"
#include "base/vector.h"
#include "dlang/slice/slice.h"
#include "format/probes.h"
#include "format/reader.h"

#define FIELD_NAME_STATE "curlwpsinfo->pr_state"

/* Which events of its sources a probe fires for. */
enum derived_firing {
    FIRES_ALWAYS,
    FIRES_UNLESS_IDLE,
    FIRES_IF_ASLEEP,
    FIRES_IF_PREEMPTED,
    FIRES_IF_SUCCEEDED,
    FIRES_AT_RATE,
};

/* Where a field's value comes from. */
struct supply {
    enum {
        SUPPLY_SOURCE, /* the field `name` of the source's event */
        SUPPLY_KEPT,   /* the field `name` of the thread's last event at `earlier` */
        SUPPLY_ONE,
        SUPPLY_PID,
        SUPPLY_TID,
        SUPPLY_THREAD_ADDRESS,
        SUPPLY_PROCESS_NAME,
        SUPPLY_CPU,
        SUPPLY_RUN_TIME,
    } kind;
    const char *name;
};

struct derived_probe {
    struct capture_probe probe;
    VECTOR(struct capture_field) fields; /* the probe's */
    VECTOR(struct supply) supplies;      /* one for each field */

    VECTOR(const struct capture_probe *) sources; /* the recorded probes that make it fire */
    const struct capture_probe *earlier;          /* or NULL */
    enum derived_firing firing;
    uint64_t period, source_period; /* for FIRES_AT_RATE */
    const char *origin;             /* for messages; NULL if the probe itself was recorded */
};

enum derived_fact {
    DERIVED_RUN_TIME = 1 << 0,
    DERIVED_FILES = 1 << 1,
    DERIVED_STACKS = 1 << 2,
};

/* With only `reader` set, it derives nothing. */
struct derivations {
    const struct capture_reader *reader;
    VECTOR(struct derived_probe *) probes; /* by index; NULL where the recorded probe stands */
    uint32_t facts;                        /* a set of enum derived_fact */
    struct map sources; /* the indices of the recorded probes whose loss would matter */
    struct arena arena;
};

struct catalog;

/* Adds the probes that match a description which matches no recorded one. */
bool derive_probes(struct catalog *catalog, const struct d_description *description,
                   struct error *error);

/* After those: adds the facts that the program reads where they were not recorded. */
bool derive_facts(struct catalog *catalog, const struct d_program *program, struct error *error);

static inline bool derivations_exist(const struct derivations *derivations)
{
    return derivations->probes.count > 0;
}

/* Whether a probe with these names was derived. */
bool derivations_include(const struct derivations *derivations, const struct capture_probe *names);

/* Notes each estimate, and if `explains` all else too. Returns whether there is an estimate. */
bool derivations_note(const struct derivations *derivations, bool explains,
                      const struct notes *notes);

/* Afterwards it derives nothing, and may be used again. */
void derivations_clear(struct derivations *derivations);

/* For the files of this folder. Those that make something give NULL or false without memory. */

/* A copy of the definition, without its fields, in the place that its index gives. */
struct derived_probe *derivations_add(struct derivations *derivations,
                                      const struct capture_probe *probe);
bool derived_add_field(struct derived_probe *derived, struct capture_field field,
                       struct supply supply);

/* The only recorded probe with these names, or NULL. */
const struct capture_probe *derivations_find(const struct derivations *derivations,
                                             const char *provider, const char *function,
                                             const char *name);

/* Whether a filter tests only who the thread is, and so means the same at any probe. */
bool filter_is_of_thread(const char *filter);

/* Whether `source` has all of its events in each thread that `probe` has events of. */
bool source_covers(const struct capture_probe *source, const struct capture_probe *probe);

#endif
