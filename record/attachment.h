/* The plan's enablings, loaded into the kernel and attached. */
#ifndef RECORD_ATTACHMENT_H
#define RECORD_ATTACHMENT_H

#include "base/map.h"
#include "record/plan/plan.h"

/* An enabling, and the number that its records carry. */
struct numbered_enabling {
    const struct enabling *enabling;
    uint32_t number;
};

struct numbered_enablings {
    struct numbered_enabling *items;
    size_t count, capacity;
};

/* Set the first four members, and leave the rest zero. */
struct attachment {
    struct machine *machine;
    struct registry *registry;
    const struct plan *plan;
    const struct notes *notes;

    struct sites sites;
    struct numbered_enablings enablings; /* providers add hidden ones to the plan's */
    _Atomic uint32_t number_count;
    struct map numbers;
    size_t planned;  /* how many of the plan's enablings have been placed */
    size_t attached; /* how many of the sites have been */
    bool has_given_storage;

    /* Those of the start, which never change. Later ones are uprobes, and need no upkeep. */
    VECTOR(struct site *) first_sites;
    VECTOR(const struct enabling *) first_enablings;
    bool is_settled;
};

/* Gives sites and numbers to the enablings that the plan has gained since the last call. */
bool attachment_place(struct attachment *attachment, struct error *error);

/*
 * Attaches those sites. One that the kernel will not take, and that only a wildcard asked for, is
 * noted, and its enablings become hidden.
 */
bool attachment_attach(struct attachment *attachment, struct error *error);

/* Numbers an enabling that has no site of its own, if it is new. False when memory runs out. */
bool attachment_number(struct attachment *attachment, const struct enabling *enabling);
/* A number that no record carries. Any thread may ask. */
uint32_t attachment_spare_number(struct attachment *attachment);

/* Makes the sites and enablings so far the first ones. */
bool attachment_settle(struct attachment *attachment, struct error *error);

/* The site's own upkeep. Returns how many runs of its program the kernel has skipped since. */
uint64_t attachment_maintain(struct attachment *attachment, struct site *site);

void attachment_close(struct attachment *attachment);

#endif
