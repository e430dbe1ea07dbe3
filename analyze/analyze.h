/*
 * The analyzer, as its users see it. They include nothing else from analyze/.
 *
 *     analyze_open; { analyze_compile; analyze_run; analyze_query_close }...; analyze_close
 *
 * Nothing here prints, handles a signal or exits. Results go to a sink, warnings to notes, and a
 * failure is a false or NULL return with an error. One thread at a time may use a capture and its
 * queries. With a `thread_count` of 1 no thread is started, and a capture in memory needs no file.
 *
 * Structs of options are copied, and may be left zero where nothing else is said. What they point
 * to must outlive the handle that they were given to. Each close function takes NULL.
 */
#ifndef ANALYZE_ANALYZE_H
#define ANALYZE_ANALYZE_H

#include <stdatomic.h>

#include "analyze/print/sink.h"
#include "base/interner.h"
#include "dlang/compile.h"
#include "format/moment.h"
#include "format/reader.h"

/* Captures */

enum analyze_source_kind {
    ANALYZE_NOTHING, /* BEGIN, END, ERROR and tick-N run on a virtual clock */
    ANALYZE_FILES,   /* as capture_reader_open() takes them */
    ANALYZE_PIPE,    /* a descriptor, which stays the caller's and serves one query */
    ANALYZE_MEMORY,
};

struct analyze_source {
    enum analyze_source_kind kind;
    const char *name; /* for messages and titles; the first path if it is NULL */
    struct capture_strings paths;
    int fd;
    const void *bytes;
    size_t size;

    /* Debug files add names, inlined frames and lines to stacks. */
    struct capture_strings debug_directories;
    const char *debug_servers;        /* debuginfod URLs with spaces between */
    struct capture_strings perf_maps; /* name generated code that the capture does not */
    struct notes notes;               /* about the debug files */
};

struct analyze_capture;

struct analyze_capture *analyze_open(const struct analyze_source *source, struct error *error);

/* Close its queries first. */
void analyze_close(struct analyze_capture *capture);

/* For the capture's info, status and probes. NULL for ANALYZE_NOTHING. */
const struct capture_reader *analyze_reader(const struct analyze_capture *capture);

/* Whether it can be read again, for a second query or for a view. */
bool analyze_is_repeatable(const struct analyze_capture *capture);

/* Options and results */

enum analyze_path {
    ANALYZE_PATH_AUTO,
    ANALYZE_PATH_ORDERED,
    ANALYZE_PATH_COLUMNAR, /* it is an error if the program cannot take it */
};

/* How the work is done, which never changes the results, though it may refuse them. */
struct analyze_tuning {
    enum analyze_path path;
    uint32_t thread_count; /* 0 for one on each core */
    uint64_t memory_limit; /* on the program's state; 0 limits only a capture's own program */
    bool avoids_vectors;
    bool explains; /* the choice of path is noted */
};

/* What the program may ask of the world outside. Any may be NULL. Output is flushed before each. */
struct analyze_hooks {
    bool (*run_command)(void *context, const char *command, struct error *error);
    /* Gives the sink for freopen(). "" and "." mean the original one. */
    bool (*reopen_output)(void *context, const char *path, struct print_sink *sink,
                          struct error *error);
    bool (*truncate_output)(void *context, struct error *error);
    void *context;
};

/* What a progress bar or a recorder wants to know of the program. Any may be NULL. */
struct analyze_observer {
    /* The program has run over everything up to `time`. */
    void (*progress)(void *context, uint64_t time);
    void (*snapshot)(void *context, uint64_t time);
    /* exit() has been called, and END is next. */
    void (*exit)(void *context);
    void *context;
};

struct analyze_output {
    struct print_sink sink; /* without a write function, results are dropped */
    struct analyze_hooks hooks;
    struct analyze_observer observer;
};

/* A run that is about to start. */
struct analyze_start {
    const struct d_program *program;
    bool is_untrusted;                   /* the program came from the capture */
    const struct analyze_source *source; /* of its events; NULL if it reads no single capture */
    const struct capture_status *status; /* likewise */
    const struct notes *notes;
};

struct analyze_query;

/* For a caller whose output depends on the program, or must not be touched in vain. */
struct analyze_stages {
    /* The program has compiled, and its output may be set up. A comparison calls this twice. */
    bool (*prepare)(void *context, const struct analyze_start *start, struct analyze_output *output,
                    struct error *error);
    /* The capture can answer the program, and the first results are next. */
    bool (*begin)(void *context, const struct analyze_query *query, struct error *error);
    void *context;
};

struct analyze_format;

/* "text", "json", "flamegraph" and so on. The error lists the names. */
const struct analyze_format *analyze_format_find(const char *name, struct error *error);

struct analyze_format_traits {
    const char *name;
    bool is_text;  /* DTrace's own, which can be appended to; the others are whole documents */
    bool compares; /* analyze_compare() can give it */
    bool is_binary;
};

/* NULL means text. */
struct analyze_format_traits analyze_format_traits(const struct analyze_format *format);

struct analyze_ids {
    const uint32_t *items;
    size_t count;
};

/* Only the events of threads that match an item of every list that is not empty. */
struct analyze_narrowing {
    struct analyze_ids pids, tids;
    struct capture_strings processes, cgroups;
};

struct analyze_options {
    /* Events before `from` set variables, but print and aggregate nothing. */
    struct moment from, to;
    struct analyze_narrowing narrowing;
    const struct analyze_format *format; /* NULL for text */
    struct analyze_tuning tuning;
    struct analyze_output output;
    struct analyze_stages stages;
    struct notes notes;
    const atomic_bool *interrupted; /* once it is set, END fires */
};

struct analyze_result {
    bool has_exited;
    int exit_status;      /* what was given to exit(), or 0 */
    bool is_incomplete;   /* damage, loss or a possible undercount was reported */
    uint64_t from, until; /* the part of the capture that was counted */
};

/* Queries: one program, run once over one capture */

/* A request without sources means the capture's own program. */
struct analyze_query *analyze_compile(struct analyze_capture *capture,
                                      const struct d_request *request,
                                      const struct analyze_options *options, struct error *error);

/*
 * For a recorder, which has compiled the program and said what it matched. Unless `is_shown`, only
 * exit() and snapshot() matter, and nothing is printed or aggregated.
 */
struct analyze_query *analyze_follow(struct analyze_capture *capture,
                                     const struct d_program *program, bool is_shown,
                                     const struct analyze_options *options, struct error *error);

void analyze_query_close(struct analyze_query *query);

/* A query takes one of these three. Each fails before any output if the capture cannot answer. */

bool analyze_check(struct analyze_query *query, struct error *error);
bool analyze_run(struct analyze_query *query, struct analyze_result *result, struct error *error);
/*
 * Runs the same request over `before` too, and shows how the aggregations have changed. If
 * `scales`, it allows for duration and sample rate.
 */
bool analyze_compare(struct analyze_query *query, struct analyze_capture *before, bool scales,
                     struct analyze_result *result, struct error *error);

/*
 * How many lines the program is sure to print for clauses without actions, or 0 if that is not
 * cheap to tell. Counting stops soon after `most`.
 */
uint64_t analyze_count_default_lines(const struct analyze_query *query, uint64_t most);

/* Views: answers that need no program from the user. The first three take a repeatable capture. */

/*
 * The findings and what the capture holds, as one HTML page and as a summary: a screen of text, or
 * JSON for any other format. Either buffer may be NULL. The summary holds the warnings; without one
 * they go to the notes.
 */
bool analyze_overview(struct analyze_capture *capture, const struct analyze_options *options,
                      struct buffer *page, struct buffer *summary, struct analyze_result *result,
                      struct error *error);

/* How that summary has changed since `before`. If `scales`, it allows for their durations. */
bool analyze_changes(struct analyze_capture *capture, struct analyze_capture *before, bool scales,
                     const struct analyze_options *options, struct buffer *out,
                     struct analyze_result *result, struct error *error);

struct analyze_why {
    uint32_t tid;
    struct moment at; /* may be unset */
};

/*
 * The critical path of a thread: over its wait at a time if one is given, else over the options'
 * window if they have one, else over its longest wait. It is text, or JSON for any other format.
 */
bool analyze_why(struct analyze_capture *capture, const struct analyze_options *options,
                 const struct analyze_why *why, struct buffer *out, struct analyze_result *result,
                 struct error *error);

/* These two write to the options' output: text, or JSON for any other format. */

/* System calls, signals and exits, as strace shows them. */
bool analyze_strace(struct analyze_capture *capture, const struct analyze_options *options,
                    struct analyze_result *result, struct error *error);
/* Who started whom. Narrowing chooses processes, and their descendants come with them. */
bool analyze_pstree(struct analyze_capture *capture, const struct analyze_options *options,
                    struct analyze_result *result, struct error *error);

/* Each thread's states, calls and wake-ups, as JSON, to the options' output. Not for a pipe. */
bool analyze_timeline(struct analyze_capture *capture, const struct analyze_options *options,
                      struct analyze_result *result, struct error *error);

/* Probes and programs */

typedef void analyze_probe_visitor(void *context, const struct capture_probe *probe);

/* Visits the probes that a query matches, or all if it is NULL. Fails if one is not recorded. */
bool analyze_list(const struct analyze_capture *capture, const struct analyze_query *query,
                  analyze_probe_visitor *visit, void *context, struct error *error);

/* Visits those of BEGIN, END and ERROR that the program matches, or all three if it is NULL. */
void analyze_list_builtin(const struct d_program *program, analyze_probe_visitor *visit,
                          void *context);

/* Whether the probe only carries data for the analyzer, so that no list shows it. */
bool analyze_is_hidden(const struct capture_probe *probe);

/* The program's first use of an action, or NULL. */
const struct d_node *analyze_find_action(const struct d_program *program, enum d_action action);

/* Appends "description '...' matched N probes". */
void analyze_describe_matches(const struct d_text *source, size_t count, struct buffer *text);

/* Completion of half-typed D */

struct analyze_completion {
    const char *word;        /* the end of what was typed */
    struct interner choices; /* each starts with the word, and is printable ASCII */
};

/* Starts with no choices. `typed` is the text up to the cursor, and must outlive the result. */
struct analyze_completion analyze_completion_open(const char *typed);
void analyze_completion_close(struct analyze_completion *completion);

/* Adds what may come next in a program: the capture's probes and fields, or D's own names. */
void analyze_complete(struct analyze_completion *completion, const struct analyze_capture *capture,
                      const char *typed);
/* Adds what may come next in a probe description. */
void analyze_complete_probe(struct analyze_completion *completion,
                            const struct analyze_capture *capture);
/* Adds a choice of the caller's, if it fits the word. */
void analyze_offer(struct analyze_completion *completion, const char *name, const char *ending);

/* Whether the text ends inside braces or a comment. */
bool analyze_is_unfinished(const char *text);

/* Fleets: one program over many recordings, or over partial results */

struct analyze_fleet_setup {
    struct analyze_source source; /* its paths are files and directories of any recordings */
    bool merges;                  /* the paths are partials instead */
    bool makes_partial;           /* the run stops before END, and prints nothing */
    struct d_request request;
    struct analyze_options options;
    /* While recordings run one by one: called before each, and at the end with `count` twice. */
    void (*progress)(void *context, size_t done, size_t count);
    void *context;
};

struct analyze_fleet;

/* Sorts the files into recordings. One that cannot be read is no failure yet. */
struct analyze_fleet *analyze_fleet_open(const struct analyze_fleet_setup *setup,
                                         struct error *error);
void analyze_fleet_close(struct analyze_fleet *fleet);

size_t analyze_fleet_recording_count(const struct analyze_fleet *fleet);

/* Appends a line for each file: its recording, host and path, with tabs between. */
void analyze_fleet_list(const struct analyze_fleet *fleet, struct buffer *out);

/* As analyze_check() and analyze_run(). A run may hold a descriptor for each recording. */
bool analyze_fleet_check(struct analyze_fleet *fleet, struct error *error);
bool analyze_fleet_run(struct analyze_fleet *fleet, struct analyze_result *result,
                       struct error *error);

/* After a run that makes a partial: appends its bytes, or notes the warnings that it holds. */
void analyze_fleet_write_partial(const struct analyze_fleet *fleet, struct buffer *out);
void analyze_fleet_note_warnings(struct analyze_fleet *fleet);

#endif
