/*
 * Whether a capture can answer a program. What was never recorded is an error, before any output.
 * What was recorded in part is a note, made once, that names the cause.
 */
#ifndef ANALYZE_REPLAY_HONESTY_H
#define ANALYZE_REPLAY_HONESTY_H

#include "analyze/engine/engine.h"
#include "analyze/replay/catalog.h"

struct honesty {
    const struct d_program *program;
    const struct catalog *catalog;
    const struct notes *notes;
    bool is_own;   /* the program is the one that was recorded, so the plan has served it */
    bool is_live;  /* the recorder is saying what its filters miss */
    uint64_t from; /* earlier events are not counted */

    bool is_incomplete; /* some note has said so */
    uint32_t causes_named;
    bool has_noted_threads; /* that a test of execname missed some */
};

/* Every description must match a recorded probe, unless -Z allows it not to. */
bool honesty_check_descriptions(const struct honesty *honesty, struct error *error);

/* Every matched probe must carry what its clauses read. */
bool honesty_check_facts(struct honesty *honesty, struct error *error);

/* An import must hold the built-in variables that are read. honesty_check_facts() asks this. */
bool honesty_check_import(struct honesty *honesty, struct error *error);

/* Redacted data is tokens, so comparing it with a literal would quietly match nothing. */
bool honesty_check_redaction(const struct honesty *honesty, struct error *error);

/* "matched N probes", for each source of the program. */
void honesty_note_matches(const struct honesty *honesty);

/* For one recording of many, which has no such line: its scope, and
 * honesty_note_absent_arguments(). */
void honesty_note_for_share(struct honesty *honesty);

/* Notes each clause that reads an argN which none of its probes has. */
void honesty_note_absent_arguments(struct honesty *honesty);
void honesty_describe_matches(const struct d_text *source, size_t count, struct buffer *text);

/* Names the causes that are not named yet. Until `is_final`, more probes may come. */
bool honesty_note_undercounts(struct honesty *honesty, bool is_final, struct error *error);

/* After the run: firings that were skipped, saw a cut string, or read state across a gap. */
void honesty_note_counts(struct honesty *honesty, const struct engine *engine);

/*
 * After the run of a capture's own program. Its filters may come from a dtrec that allowed for
 * fewer faults, and so cleared a mark where a fault left the variable set.
 */
bool honesty_note_faults(struct honesty *honesty, const struct engine *engine, struct error *error);

/* For the files that implement the above. */

/* A provider that has probes for the description, and of which the capture has none; or NULL. */
const char *honesty_absent_provider(const struct catalog *catalog,
                                    const struct d_description *description);

/* For a description that matches no probe that the capture names: whether no recording would. */
bool honesty_machine_lacked(const struct catalog *catalog, const struct d_description *description);

/* Notes the text, with the dtrec command under it if `advise`. Empties the buffer. */
void honesty_note(struct honesty *honesty, struct buffer *text, bool advise);

#endif
