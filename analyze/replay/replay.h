/*
 * Runs a program over a capture, as DTrace would have run it live:
 *
 *     feed_open; catalog_open; catalog_compile; replay_open; replay_run
 *
 * Without a capture, BEGIN, END, ERROR and tick-N run on a virtual clock.
 */
#ifndef ANALYZE_REPLAY_REPLAY_H
#define ANALYZE_REPLAY_REPLAY_H

#include <stdatomic.h>

#include "analyze/engine/engine.h"
#include "analyze/print/printer.h"
#include "analyze/replay/catalog.h"
#include "analyze/replay/feed.h"
#include "analyze/replay/traits.h"
#include "format/moment.h"

/* What the program may ask of the world outside. Any may be NULL. Output is flushed before each. */
struct replay_hooks {
    bool (*run_command)(void *context, const char *command, struct error *error);
    /* Gives the sink for freopen(). "" and "." mean the original one. */
    bool (*reopen_output)(void *context, const char *path, struct print_sink *sink,
                          struct error *error);
    bool (*truncate_output)(void *context, struct error *error);
    void *context;
};

/* What a recorder wants to know of the program. Any may be NULL. */
struct replay_observer {
    /* The program has run over everything up to `time`. */
    void (*progress)(void *context, uint64_t time);
    void (*snapshot)(void *context, uint64_t time);
    /* exit() has been called, and END is next. */
    void (*exit)(void *context);
    void *context;
};

enum replay_purpose {
    REPLAY_ANSWER,
    REPLAY_LIVE,      /* the recorder has said what matched */
    REPLAY_DECISIONS, /* only exit() and snapshot() matter, so nothing is printed or aggregated */
    REPLAY_SHARE, /* one of many: BEGIN only sets variables, and neither END nor printing follows */
};

enum replay_path {
    REPLAY_PATH_AUTO,
    REPLAY_PATH_ORDERED,
    REPLAY_PATH_COLUMNAR, /* it is an error if the program cannot take it */
};

/* How the work is done, which never changes the results. Zeroed, it leaves all to the replay. */
struct replay_tuning {
    enum replay_path path;
    uint32_t thread_count;
    bool avoids_vectors;
    bool explains; /* the choice of path is noted */
};

struct replay;

/* Stands in for a feed. It has checked that the program can be answered, and keeps the window. */
struct replay_player {
    uint64_t start_time, end_time;
    int64_t wall_offset;
    /* Fires BEGIN and all that follows, up to END. */
    bool (*play)(void *context, struct replay *replay, struct error *error);
    void *context;
};

/* All that this points to must outlive the replay. */
struct replay_setup {
    const struct d_program *program;
    const struct catalog *catalog;
    struct feed *feed; /* NULL without a capture */
    bool is_own;       /* the program is the one that was recorded */
    enum replay_purpose purpose;
    const struct replay_player *player; /* may be NULL */

    /* Events before `from` set variables, but print and aggregate nothing. */
    struct moment from, to;

    struct print_sink sink;
    const struct print_style *style;   /* NULL for DTrace's text */
    struct debug_library *debug_files; /* may be NULL */
    struct replay_tuning tuning;
    struct notes notes;
    struct replay_hooks hooks;
    struct replay_observer observer;
    const atomic_bool *interrupted; /* once it is set, END fires; may be NULL */
};

struct replay_result {
    bool has_exited;
    int exit_status;      /* what was given to exit(), or 0 */
    bool is_incomplete;   /* damage, loss or a possible undercount was reported */
    uint64_t from, until; /* the part of the capture that was counted */
};

/* Fails if the capture lacks a probe or a fact that the program needs. Prints no results. */
struct replay *replay_open(const struct replay_setup *setup, struct error *error);

/* From BEGIN to the last aggregation. Call it once. */
bool replay_run(struct replay *replay, struct replay_result *result, struct error *error);

/* After a share has run: what it aggregated. */
struct aggregates *replay_aggregates(const struct replay *replay);

void replay_close(struct replay *replay);

#endif
