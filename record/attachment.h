/* The plan's enablings, loaded into the kernel and attached. */
#ifndef RECORD_ATTACHMENT_H
#define RECORD_ATTACHMENT_H

#include "base/map.h"
#include "record/plan/plan.h"

/* Set the first four members, and leave the rest zero. */
struct attachment {
    struct machine *machine;
    struct registry *registry;
    const struct plan *plan;
    const struct notes *notes;

    struct sites sites;
    /* By the number that their records carry. Providers add hidden ones to the plan's. */
    VECTOR(const struct enabling *) enablings;
    struct map numbers;
    size_t planned;  /* how many of the plan's enablings have been placed */
    size_t attached; /* how many of the sites have been */
    bool has_given_storage;
    uint64_t skipped_runs;
};

/* Gives sites and numbers to the enablings that the plan has gained since the last call. */
bool attachment_place(struct attachment *attachment, struct error *error);

/*
 * Attaches those sites. One that the kernel will not take, and that only a wildcard asked for, is
 * noted, and its enablings become hidden.
 */
bool attachment_attach(struct attachment *attachment, struct error *error);

/* The number of an enabling, which it gains now if it has no site of its own. */
bool attachment_number(struct attachment *attachment, const struct enabling *enabling,
                       uint32_t *result, struct error *error);

/* The sites' own upkeep. Returns how many runs of their programs the kernel has skipped since. */
uint64_t attachment_maintain(struct attachment *attachment);

void attachment_close(struct attachment *attachment);

#endif
