/* A result that grows by recordings and partials, and is then written or brought to its END. */
#ifndef ANALYZE_FLEET_TOTAL_H
#define ANALYZE_FLEET_TOTAL_H

#include "analyze/fleet/play.h"
#include "analyze/query/query.h"
#include "format/recordings.h"

/* The program, compiled against one recording or against a partial's outline. */
struct share {
    struct analyze_capture *capture;
    struct analyze_query *query;
    struct buffer outline;
};

/* Close it either way. */
bool share_open(struct share *share, const struct analyze_fleet_setup *setup,
                const struct capture_recording *recording, struct error *error);
struct partial_piece share_piece(const struct share *share, const char *name);
/* Takes a zeroed one too. */
void share_close(struct share *share);

struct total {
    const struct analyze_fleet_setup *setup;
    struct partial partial;
    struct share lead; /* its program defines `rows` */
    struct names *names;
    struct aggregates *rows; /* NULL until there is a piece */
};

void total_open(struct total *total, const struct analyze_fleet_setup *setup);
void total_close(struct total *total);

/* Notes that a capture is left out. */
bool total_leave_out(struct total *total, const char *problem, struct error *error);

bool total_add_recording(struct total *total, const struct capture_recording *recording,
                         struct error *error);
bool total_add_partial(struct total *total, const char *path, struct error *error);

/* Once all is added: fails if the pieces overlap, or would have had to share state. */
bool total_check(struct total *total, struct error *error);

/* Runs BEGIN and END, with the rows between them or, if there are none, the members' events. */
bool total_answer(struct total *total, const struct fleet_member *members, size_t member_count,
                  struct analyze_result *result, struct error *error);

#endif
