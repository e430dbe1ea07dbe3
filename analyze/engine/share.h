/*
 * For code that runs some of a program's events in the engine's place, and must agree with it:
 * the engine's variables, and its rules. Values are words, as state.h describes them.
 */
#ifndef ANALYZE_ENGINE_SHARE_H
#define ANALYZE_ENGINE_SHARE_H

#include "analyze/engine/engine.h"
#include "analyze/engine/subroutines/span.h"
#include "dlang/program.h"

/* A global variable that is not an associative array. */
uint64_t engine_global(const struct engine *engine, const struct d_variable *variable);

void engine_set_global(struct engine *engine, const struct d_variable *variable, uint64_t word);

/* Whether self-> stores from `time` on can be neither dropped nor counted as stale when read. */
bool engine_allows_sharing(const struct engine *engine, uint64_t time);

/* All of a thread's self-> variables, by index. False if a read of one would count as stale. */
bool engine_load_thread(const struct engine *engine, uint64_t incarnation, uint64_t *words);

/* A thread as of its last event in a round. */
struct engine_thread {
    const struct capture_segment *segment;
    uint32_t id;
    bool has_exited;
};

/* False when memory runs out. */
bool engine_store_thread(struct engine *engine, struct engine_thread thread, const uint64_t *words,
                         uint64_t time) MUST_CHECK;

/* A subroutine that reads only its operands and cannot fault. A NULL string gives 0. */
bool engine_call(struct engine *engine, const struct d_node *call, const uint64_t *operands,
                 uint64_t *result) MUST_CHECK;

bool engine_clause_matches(const struct d_clause *clause, const struct capture_probe *probe);

/* The limit of a call of stack(), ustack() or jstack(), as names_add_stack() takes it. */
uint64_t engine_most_frames(const struct d_program *program, const struct d_node *node);

/* Built-in variables that the thread decides. A text is NO_SPAN if it was not taken. */
bool engine_is_thread_variable(enum d_builtin_variable variable);
uint64_t engine_thread_number(const struct capture_thread *thread,
                              enum d_builtin_variable variable);
struct span engine_thread_text(const struct capture_thread *thread,
                               enum d_builtin_variable variable);

#endif
