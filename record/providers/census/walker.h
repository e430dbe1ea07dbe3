/*
 * Takes each census on a thread of its own, so that the rings are drained meanwhile. It reads the
 * kernel's task iterator one thread at a time, and waits whenever a ring is getting full.
 */
#ifndef RECORD_PROVIDERS_CENSUS_WALKER_H
#define RECORD_PROVIDERS_CENSUS_WALKER_H

#include "record/bpf/site.h"

/* Why a census is taken. Each is a probe, and a key of the site. */
enum census_reason {
    CENSUS_OPENING,
    CENSUS_ROTATION,
    CENSUS_WINDOW,
    CENSUS_CLOSING,
    CENSUS_REASON_COUNT
};

struct census_walker;

/* `*reason` is a word that the site's program reads. The site must outlive the walker. */
struct census_walker *census_walker_open(const struct site *site, struct machine *machine,
                                         uint64_t *reason, struct error *error);
void census_walker_close(struct census_walker *walker);

/* The walker of the census that is among these sites, or NULL. The functions below accept NULL. */
struct census_walker *census_find_walker(const struct sites *sites);

/*
 * Any thread may ask, and does not wait. A reason whose probe is not enabled is ignored, and so is
 * every request after the closing one.
 */
void census_request(struct census_walker *walker, enum census_reason reason);

/* A time that no event of the censuses so far is later than, or UINT64_MAX if one is under way. */
uint64_t census_taken_by(struct census_walker *walker);

#endif
