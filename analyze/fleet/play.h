/* The two ways to get from BEGIN to END over many recordings. Each is a replay's player. */
#ifndef ANALYZE_FLEET_PLAY_H
#define ANALYZE_FLEET_PLAY_H

#include "analyze/fleet/partial.h"
#include "analyze/replay/replay.h"

struct fleet_member {
    const char *name;
    struct feed *feed; /* from which nothing has been read */
    const struct catalog *catalog;
};

struct fleet_input {
    const struct partial *partial; /* it has a piece for each recording, and so gives the clock */
    /* Either the merged aggregations, which are moved into the replay, */
    struct aggregates *merged;
    /* or the recordings themselves, whose events fire in the order of their wall clocks. */
    const struct fleet_member *members;
    size_t member_count;
};

struct replay_player fleet_player(struct fleet_input *input);

/* For the above. */
bool fleet_interleave(const struct fleet_input *input, struct replay *replay, struct error *error);

#endif
