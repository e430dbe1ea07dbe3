/*
 * What the engine keeps of threads. A thread id of the current segment leads in one step to its
 * built-in variables and to its self-> variables. Those belong to the incarnation, so they last
 * through exec, renaming and new segments, and never pass to a thread that reuses the tid.
 */
#ifndef ANALYZE_ENGINE_STORAGE_THREADS_H
#define ANALYZE_ENGINE_STORAGE_THREADS_H

#include "analyze/engine/engine.h"
#include "analyze/engine/storage/table.h"
#include "analyze/engine/subroutines/span.h"
#include "analyze/names/names.h"
#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "dlang/builtins.h"

struct engine;

enum {
    THREAD_PATH_COUNT = 2
};

struct thread_path {
    uint64_t address, word;
};

struct thread_locals {
    uint64_t incarnation;
    size_t users; /* thread states that point here */
    struct thread_path paths[THREAD_PATH_COUNT];

    /* For census:::unfinished: the thread at its last event, with its id in that segment. */
    struct thread_state *last;
    uint64_t last_serial;
    bool has_exited;

    struct cell cells[]; /* by the index of the variable */
};

struct thread_state {
    struct thread_locals *locals;
    uint32_t id;                       /* 0 for the analyzer's own thread */
    uint8_t doubts[THREAD_FACT_COUNT]; /* an enum engine_doubt for each text */
    uint64_t facts[THREAD_FACT_COUNT]; /* a text is a word from `names`, or 0 if not taken */
};

struct threads {
    VECTOR(struct thread_state *) by_id; /* NULL until the thread's first event */
    uint64_t serial;                     /* of the segment */
    struct arena arena;                  /* its thread states */
    struct map locals;                   /* incarnation -> struct thread_locals */
    size_t cell_count;
    struct account *account;
    uint64_t host; /* hostname, as a word */
    uint64_t salt; /* sets these incarnations apart from another recording's in self-> arrays */
    struct thread_state own; /* runs BEGIN, END and ticks */
};

/* THREAD_INCARNATION, which is 0, stands for the variables that are not the thread's. */
extern const enum thread_fact thread_facts[D_VAR_COUNT];

struct span thread_text(const struct capture_thread *thread, enum thread_fact fact);

/* Why the first `most` bytes of that text may be wrong, or DOUBT_NONE. */
enum engine_doubt thread_text_doubt(const struct capture_thread *thread, enum thread_fact fact,
                                    size_t most);

/*
 * If the node tests execname for equality, and the program has not said whether it means threads or
 * processes, the operand that it is compared with. Otherwise NULL.
 */
const struct d_node *thread_name_tested(const struct d_program *program, const struct d_node *node);

/* Whether the call looks for a text in execname, which is such a test too. */
bool thread_name_is_searched(const struct d_program *program, const struct d_node *call);

/* Each use, which gives NULL when memory runs out, is ended by a release. */
struct thread_locals *thread_locals_use(struct threads *threads, uint64_t incarnation);
void thread_locals_release(struct threads *threads, struct thread_locals *locals);

bool thread_locals_are_empty(const struct threads *threads, const struct thread_locals *locals);

/* A state for `locals->last`, which is freed with the locals. NULL when memory runs out. */
struct thread_state *thread_state_for_locals(struct threads *threads, struct thread_locals *locals);

/* These three report faults as fault.h says. */
bool thread_states_open(struct engine *engine);
bool thread_state_describe(struct engine *engine, struct thread_state *state,
                           const struct capture_thread *thread);
struct thread_state *thread_states_meet(struct engine *engine, uint32_t id);

/* Call it for every round, as a segment grows. False when memory runs out. */
bool thread_states_enter_segment(struct threads *threads, const struct capture_segment *segment);

void thread_states_mark(const struct threads *threads, struct names *names);
void thread_states_close(struct threads *threads);

#endif
