#include "record/plan/thread_names.h"

#include "dlang/warnings.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/site.h"
#include "record/bpf/thread.h"

enum {
    MOST_CHECKS = 4,   /* for one filter, whose code must stay within a jump's reach */
    MOST_NAMES = 16,   /* for one check, likewise */
    MOST_FILTERS = 32, /* different ones that get checks, since hundreds may share a program */
};

/* In memory that the recorder and the programs both map. */
struct missed_thread {
    uint64_t epoch; /* in which the last was seen, or 0 */
    char process[THREAD_NAME_SIZE], thread[THREAD_NAME_SIZE];
};

static void emit_copy_name(struct code *c, enum thread_fact fact, uint32_t offset)
{
    struct task_place name = emit_thread_name(c->e, &thread_members[fact]);
    emit_map_value(c->e, R1, c->probe_plan->plan->missed_fd, offset);
    for (int32_t at = 0; at < THREAD_NAME_SIZE; at += 8) {
        emit_load(c->e, 8, R0, name.base, name.offset + at);
        emit_store(c->e, 8, R1, at, R0);
    }
}

struct name_tests {
    const struct term *items[MOST_NAMES];
    size_t count;
};

static void gather_tests(struct name_tests *tests, const struct term *term)
{
    if (!term || !(term->contains & TERM_BIT(TERM_IS_NAMED)) || tests->count == MOST_NAMES)
        return;
    bool is_new = term->kind == TERM_IS_NAMED && term->value == D_VAR_EXECNAME;
    for (size_t i = 0; is_new && i < tests->count; i++)
        is_new = strcmp(tests->items[i]->text, term->text) != 0;
    if (is_new)
        tests->items[tests->count++] = term;
    for (size_t i = 0; i < COUNT_OF(term->children); i++)
        gather_tests(tests, term->children[i]);
}

/* A program that tests for a thread by its own name, at any probe, has not overlooked it. */
static void emit_jump_if_named(struct code *c, const struct term *test, struct label named)
{
    struct name_tests tests = {{test}, 1};
    VECTOR_EACH(enabling, &c->probe_plan->plan->enablings)
        gather_tests(&tests, ((const struct probe_plan *)(*enabling)->data)->keep);
    for (size_t i = 0; i < tests.count; i++)
        code_jump_if(c, tests.items[i], true, named);
}

static void emit_check(struct code *c, const struct term *test, struct label kept)
{
    struct emitter *e = c->e;
    struct label next = emit_new_label(e);
    struct term of_process = *test;
    of_process.value = D_VAR_PROCNAME;
    code_jump_if(c, &of_process, false, next);
    emit_jump_if_named(c, test, next);
    emit_map_value(e, R0, e->machine->shared_fd, IN_SHARED(epoch));
    emit_load(e, 4, R4, R0, 0);
    emit_map_value(e, R3, c->probe_plan->plan->missed_fd, offsetof(struct missed_thread, epoch));
    emit_load(e, 8, R0, R3, 0);
    emit_jump_if(e, BPF_JEQ, R0, R4, next);
    emit_copy_name(c, THREAD_PROCNAME, offsetof(struct missed_thread, process));
    emit_copy_name(c, THREAD_EXECNAME, offsetof(struct missed_thread, thread));
    emit_store(e, 8, R3, 0, R4);
    emit_jump(e, kept);
    emit_label(e, next);
}

/* Visits the tests of execname. Without `c` it only counts them. */
static void each_test(struct code *c, const struct term *term, struct label kept, uint32_t *count)
{
    if (!term || !(term->contains & TERM_BIT(TERM_IS_NAMED)) || *count == MOST_CHECKS)
        return;
    if (term->kind == TERM_IS_NAMED && term->value == D_VAR_EXECNAME && ++*count && c)
        emit_check(c, term, kept);
    for (size_t i = 0; i < COUNT_OF(term->children); i++)
        each_test(c, term->children[i], kept, count);
}

bool thread_names_choose(struct plan *plan, const struct term *keep)
{
    if (keep->contains & TERM_BIT(TERM_IS_NAMED) && plan->name_checked.count < MOST_FILTERS)
        plan->terms->failed |= !map_insert(&plan->name_checked, (uintptr_t)keep);
    return map_find(&plan->name_checked, (uintptr_t)keep) != NULL;
}

void thread_names_emit_check(struct code *c, struct label kept)
{
    uint32_t count = 0;
    /* Such an event may be a bystander's, whose thread has no names. */
    if (c->probe_plan->plan->missed && !c->e->site->kind->has_actor && c->probe_plan->checks_names)
        each_test(c, c->probe_plan->keep, kept, &count);
}

bool thread_names_prepare(struct plan *plan, struct error *error)
{
    uint32_t count = 0;
    if (plan->missed || plan->program->options.is_set[D_OPTION_EXECNAME])
        return true;
    VECTOR_EACH(enabling, &plan->enablings)
        each_test(NULL, ((const struct probe_plan *)(*enabling)->data)->keep, (struct label){0},
                  &count);
    if (count == 0)
        return true;
    plan->missed_fd =
        load_array("dtrec_missed", sizeof *plan->missed, 1, (void **)&plan->missed, error);
    return plan->missed_fd >= 0;
}

void plan_note_missed_threads(struct plan *plan)
{
    const struct missed_thread *missed = plan->missed;
    if (!missed || plan->has_noted_missed || __atomic_load_n(&missed->epoch, __ATOMIC_ACQUIRE) == 0)
        return;
    /* The kernel's names end with a NUL, unless one was being changed as it was copied. */
    char process[THREAD_NAME_SIZE + 1] = "", thread[THREAD_NAME_SIZE + 1] = "";
    memcpy(process, missed->process, THREAD_NAME_SIZE);
    memcpy(thread, missed->thread, THREAD_NAME_SIZE);
    note(plan->notes, D_OTHER_THREADS_FORMAT, process, thread);
    plan->has_noted_missed = true;
}

void thread_names_close(struct plan *plan)
{
    map_free(&plan->name_checked);
    if (plan->missed)
        unload_array(plan->missed_fd, plan->missed, sizeof *plan->missed, 1);
}
