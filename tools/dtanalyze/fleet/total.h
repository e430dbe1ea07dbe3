/* A result that grows by recordings and partials, and is then written or brought to its END. */
#ifndef TOOLS_DTANALYZE_FLEET_TOTAL_H
#define TOOLS_DTANALYZE_FLEET_TOTAL_H

#include "analyze/fleet/play.h"
#include "analyze/fleet/survey.h"
#include "tools/dtanalyze/analysis.h"

/* The program, compiled against one recording or against a partial's outline. */
struct share {
    struct settings settings;
    struct analysis analysis;
    struct buffer outline;
    struct capture_reader *outline_reader;
};

/* It must stay in place. Close it either way. */
bool share_open(struct share *share, const struct settings *settings,
                const struct survey_recording *recording, struct error *error);
struct partial_piece share_piece(const struct share *share, const char *name);
/* Takes a zeroed one too. */
void share_close(struct share *share);

struct total {
    const struct settings *settings;
    struct partial partial;
    struct share lead; /* its program defines `rows` */
    struct names *names;
    struct aggregates *rows; /* NULL until there is a piece */
};

void total_open(struct total *total, const struct settings *settings);
void total_close(struct total *total);

/* Notes that a capture is left out. */
bool total_leave_out(struct total *total, const char *problem, struct error *error);

bool total_add_recording(struct total *total, const struct survey_recording *recording,
                         struct error *error);
bool total_add_partial(struct total *total, const char *path, struct error *error);

/* Writes the file of --partial. */
bool total_write(struct total *total, int *status, struct error *error);

/* Runs BEGIN and END, with the rows between them or, if there are none, the members' events. */
bool total_answer(struct total *total, const struct fleet_member *members, size_t member_count,
                  int *status, struct error *error);

#endif
