/*
 * All that a partial result holds beside its rows: which question it answers, which parts of which
 * recordings it covers, and what was said about them. docs/partial-format.md has the bytes.
 * A zeroed partial covers nothing.
 */
#ifndef ANALYZE_FLEET_PARTIAL_H
#define ANALYZE_FLEET_PARTIAL_H

#include "analyze/fleet/rows.h"
#include "analyze/replay/catalog.h"
#include "format/recordings.h"

/* Consecutive files of one recording. Times are on its own clock. */
struct partial_piece {
    uint8_t recording[16];
    const char *name;
    uint64_t start_time, end_time;
    uint64_t from, until; /* the part that was counted */
    int64_t wall_offset;
    const char *source; /* the partial that brought it; not stored */
};

struct partial_note {
    const char *name; /* of the piece, or "" if the text names a file */
    const char *text;
};

struct partial {
    uint64_t question, shape;
    bool is_incomplete;
    VECTOR(struct partial_piece) pieces;
    VECTOR(struct partial_note) notes;
    /* A capture without events, of `earliest`: all that it takes to compile the program. */
    struct buffer outline;
    struct partial_piece earliest;
    struct arena arena;
};

/* These copy what they are given, and return false when memory runs out. */
bool partial_add_note(struct partial *partial, const char *name, const char *text) MUST_CHECK;
bool partial_add_piece(struct partial *partial, const struct partial_piece *piece) MUST_CHECK;

/* If no piece so far began before this one, its capture becomes the outline. */
bool partial_offer_outline(struct partial *partial, const struct partial_piece *piece,
                           const struct catalog *catalog, const struct d_program *program,
                           struct error *error);

/* `rows` is NULL if there are no pieces. Running out of memory shows in `out`. */
void partial_write(const struct partial *partial, const struct aggregates *rows,
                   struct buffer *out);

/* Adds an untrusted file of the same question, but for its rows, which `rows` is left over. */
bool partial_read(struct partial *partial, const struct buffer *file, const char *name,
                  struct cursor *rows, struct error *error);

/* Fails if anything is counted twice, or if state would have had to pass between two pieces. */
bool partial_check_pieces(struct partial *partial, bool keeps_state, struct error *error);

/* Once no more will be added: says all that was noted, and names the gaps between pieces. */
void partial_report(struct partial *partial, const struct notes *notes);

/* Moves a piece's time to the clock of the earliest. It is never before that one's start. */
uint64_t partial_common_time(const struct partial *partial, int64_t wall_offset, uint64_t time);

void partial_free(struct partial *partial);

#endif
