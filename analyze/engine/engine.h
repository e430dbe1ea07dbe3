/*
 * Runs a D program over one event at a time:
 *
 *     open; enter round; begin; { fire | fire tick | note loss | enter round }...; end; close
 *
 * An engine changes nothing but itself and the names, aggregations and printer that it was given,
 * so several may run one program on different threads.
 *
 * A fault of the D program is no error here: it fires ERROR and is reported through the notes.
 */
#ifndef ANALYZE_ENGINE_ENGINE_H
#define ANALYZE_ENGINE_ENGINE_H

#include "base/error.h"
#include "base/notes.h"
#include "dlang/slice/slice.h"
#include "format/merge.h"

struct aggregates;
struct d_description;
struct d_options;
struct d_program;
struct names;
struct printer;

/* What the program asks of the world outside. A NULL hook makes its action do nothing. */
struct engine_hooks {
    /* system(). Traced text in `command` is quoted for the shell already. */
    bool (*run_command)(void *context, const char *command, struct error *error);
    /* freopen(). "" and "." mean the original output. A failure becomes a note. */
    bool (*reopen_output)(void *context, const char *path, struct error *error);
    /* ftruncate(). A failure becomes a note. */
    bool (*truncate_output)(void *context, struct error *error);
    /* snapshot(), with the time of the event that called it. */
    void (*snapshot)(void *context, uint64_t time);
    void *context;
};

/* All that this points to must outlive the engine. */
struct engine_setup {
    const struct d_program *program;
    const struct capture_info *info; /* NULL without a capture */
    struct names *names;             /* the engine collects its garbage */
    struct aggregates *aggregates;
    struct printer *printer;
    struct d_options *options; /* the printer's copy of the program's, which setopt() changes */
    uint32_t first_tick_id;    /* one that no recorded probe can have; 0 without a capture */
    const struct notes *notes;
    struct engine_hooks hooks;
};

struct engine;

struct engine *engine_open(const struct engine_setup *setup, struct error *error);
void engine_close(struct engine *engine);

/* Whether engine_bind() would ask for the probe's events. */
bool engine_wants(const struct d_program *program, const struct capture_probe *probe);

/*
 * Compiles the clauses that match a probe of the capture, and fills `need` with what they read.
 * `need->events` is false if none matches. The probe must outlive the engine. Firing a probe that
 * was never bound binds it; `need` may be NULL.
 */
bool engine_bind(struct engine *engine, const struct capture_probe *probe,
                 struct capture_need *need, struct error *error);

/*
 * dtrace:::sample matches no clause. Its events hold the kernel memory that BEGIN, END and ticks
 * read: fire each like any other event, and the first one before BEGIN.
 */
bool engine_is_sample_probe(const struct capture_probe *probe);

/* The distinct tick-N probes that the program names, in order of first mention. */
size_t engine_tick_count(const struct engine *engine);
uint64_t engine_tick_period(const struct engine *engine, size_t tick);

/*
 * The probes that the engine makes itself: BEGIN, END, ERROR, census:::unfinished, then the
 * ticks. NULL past them.
 */
const struct capture_probe *engine_own_probe(const struct engine *engine, size_t index);

struct slice_probe engine_slice_probe(const struct capture_probe *probe);

/*
 * Gives the definitions and the wall clock for all that fires from now on, ticks and END too: keep
 * the round until the next call, or pass NULL before releasing it. New segments are noticed here.
 */
bool engine_enter_round(struct engine *engine, const struct capture_round *round,
                        struct error *error);

/* The wall clock minus the monotonic one, where no round gives it. It starts as the info's. */
void engine_set_wall_offset(struct engine *engine, int64_t wall_offset);

/* Muted clauses set variables and may exit or snapshot, but print, aggregate and report nothing. */
void engine_mute(struct engine *engine, bool muted);

/* Call it when time reaches `loss->from`. See `stale_reads`. */
void engine_note_loss(struct engine *engine, const struct capture_loss *loss);

/*
 * These fire a probe, and give false once the program has stopped, by exit() or by a failure.
 * Then nothing more fires but END.
 */
bool engine_begin(struct engine *engine, uint64_t time);
bool engine_fire(struct engine *engine, const struct capture_event *event);
bool engine_fire_tick(struct engine *engine, size_t tick, uint64_t time);

/* After the last event: fires census:::unfinished in each thread that has variables left. */
void engine_fire_unfinished(struct engine *engine, uint64_t time);

/*
 * Fires END, unmuted, and notes what was dropped. The aggregations that were never printed are
 * left to the caller. Gives false, with the cause, if anything failed since the engine was opened.
 */
bool engine_end(struct engine *engine, uint64_t time, struct error *error);

/* The same without END. */
bool engine_stop(struct engine *engine, struct error *error);

/* The same result without END or notes, for an engine that ran a share of the events. */
bool engine_check(const struct engine *engine, struct error *error);

/* Frees the names that nothing holds, if that is due. Firing does so by itself. */
void engine_collect(struct engine *engine);

/* Whether exit() ran, and the last status given to it. */
bool engine_has_exited(const struct engine *engine, int *status);

/* Why a text that a clause read may not be what the program meant. */
enum engine_doubt {
    DOUBT_NONE,
    DOUBT_COMMAND_LINE, /* it lacks its end */
    DOUBT_LONG_PATH,    /* it lacks its beginning */
    DOUBT_PROCESS_NAME, /* the thread's name stands in for it */
    DOUBT_OUTDATED,     /* it changed, and the capture does not show when */
    DOUBT_OTHER_THREAD, /* execname was tested against the process's name, and differs from it */
    DOUBT_COUNT
};

/* What went wrong in one clause, while not muted. */
struct engine_counts {
    bool has_faulted; /* even while muted */
    uint64_t faults;
    uint64_t drops;       /* stores to dynamic variables that dynvarsize had no room for */
    uint64_t skips;       /* firings abandoned because a fact was not taken */
    uint64_t truncations; /* strings or memory of which the capture holds too little */
    uint64_t cut_stacks;  /* stacks likewise */
    uint64_t stale_reads; /* firings that read a self-> value stored before a loss */

    /* The first skip: what was missing ("ustack", "user memory"), and at which probe. */
    const char *missing_fact;
    const struct capture_probe *missing_probe;

    uint64_t doubts[DOUBT_COUNT];
    /* The first DOUBT_OTHER_THREAD, and whether that probe's filter tested execname too. */
    char process_name[THREAD_NAME_SIZE], thread_name[THREAD_NAME_SIZE];
    bool was_filtered_by_name;
};

/* `clause` is an index into the program's clauses. */
const struct engine_counts *engine_clause_counts(const struct engine *engine, size_t clause);

#endif
