/*
 * What a program asks of the events at one probe. The recorder uses this to plan, and the analyzer
 * to tell whether a capture can answer.
 */
#ifndef DLANG_SLICE_SLICE_H
#define DLANG_SLICE_SLICE_H

#include "dlang/program.h"

struct slicer;
struct term;

/* The id of a stand-in for probes that do not exist yet. Its names are globs. */
#define SLICE_ANY_PROBE UINT32_MAX

/* Which of a probe's events could have had pid 0, whatever its filter. */
enum slice_pid_zero {
    PID_ZERO_IS_ANYBODY,
    PID_ZERO_IS_IDLE,        /* those of the idle task */
    PID_ZERO_IS_IDLE_SAMPLE, /* the same, and arg1 is 0 unless the thread was in user space */
    PID_ZERO_IS_NOBODY,
};

struct slice_probe {
    uint32_t id;
    const char *provider, *module, *function, *name;

    /* Only slice_covers() reads these. */
    const char *filter, *marks; /* as a capture stores them */
    enum slice_pid_zero pid_zero;
    uint32_t absent_pid; /* one that no event has, or 0 */
};

enum slice_need_kind {
    NEED_STACK,      /* the field "stack" */
    NEED_USER_STACK, /* the field "ustack" */
    NEED_VTIMESTAMP, /* the field "vtimestamp" */
    NEED_FACT,       /* the field `name` */
    NEED_FILE,       /* the member `name` of fds[address] */
    NEED_USER_MEMORY,
    NEED_KERNEL_MEMORY,
    NEED_USER_SYMBOL, /* the name of the code at `address` */
    NEED_KERNEL_SYMBOL,
    NEED_THREAD, /* the part of the thread's state that `thread_needs` gives */
};

struct slice_need {
    enum slice_need_kind kind;
    const struct d_clause *clause;
    const struct d_node *node; /* the expression that needs it */
    const char *name;
    uint32_t frames;       /* of a stack, with the options applied; 0 for all there are */
    uint32_t thread_needs; /* enum d_need */
    bool is_text;          /* memory up to a NUL, or `size` bytes if that comes first */

    const struct term *address, *size;
    const struct term *path; /* not 0 whenever the expression runs */
};

/* A value that the probe leaves in a global, thread-local or associative variable. */
struct slice_store {
    const struct d_node *node;
    const struct term *place; /* a TERM_VARIABLE */
    const struct term *value, *path;
    const struct term *tests; /* the path, but for the clause not having faulted */
    uint32_t faults;          /* how many places in the clause may fault before it */
    bool may_be_null;         /* only nulls.c sets and reads this */
};

struct slice {
    uint32_t clause_count; /* how many match the probe */
    const struct slice_need *needs;
    size_t need_count;
    const struct slice_store *stores; /* in the order that they run */
    size_t store_count;
};

/* The program must outlive the slicer. */
struct slicer *slicer_open(const struct d_program *program, struct error *error);
void slicer_close(struct slicer *slicer);

/* From now on a clause is taken not to fault unless it has. The array has an entry for each. */
void slicer_limit_faults(struct slicer *slicer, const bool *has_faulted);

/* census:::unfinished, which the analyzer makes, and whether a program has a clause for it. */
extern const struct slice_probe slice_unfinished_probe;
bool slice_has_unfinished(const struct d_program *program);

bool slice_description_matches(const struct d_description *description,
                               const struct slice_probe *probe);
bool slice_clause_matches(const struct d_clause *clause, const struct slice_probe *probe);

/* A bit for each clause that matches. False if the program has too many clauses for that. */
bool slice_clause_set(const struct d_program *program, const struct slice_probe *probe,
                      uint64_t *set);

/* In nanoseconds, or 0 unless the description names a profile:::tick-N. */
uint64_t slice_tick_period(const struct d_description *description);

/*
 * Follows the clauses that match the probe, leaving out code that cannot run there, such as what
 * stands behind `probefunc == "read"` at another function. The arrays last until the next call,
 * and terms as long as the slicer.
 */
bool slice_at(struct slicer *slicer, const struct slice_probe *probe, struct slice *slice,
              struct error *error);

/* The same for any probe that just those clauses match: nothing is left out for its name's sake. */
bool slice_at_any_like(struct slicer *slicer, const struct slice_probe *probe, struct slice *slice,
                       struct error *error);

/*
 * Given all the probes of a capture, sets covered[i] if the filter of probes[i] is proved to have
 * kept every event that the program needs there. Text that cannot be understood proves nothing.
 */
bool slice_covers(struct slicer *slicer, const struct slice_probe *probes, size_t count,
                  bool *covered, struct error *error);

/*
 * A read that dtrec would refuse to record, or NULL. `*cause` is the part of its address or size
 * that only the analyzer can work out.
 */
const struct d_node *slice_find_unrecordable(const struct d_program *program,
                                             const struct d_node **cause);

#endif
