#include "analyze/engine/storage/threads.h"

#include <unistd.h>

#include "analyze/engine/fault.h"
#include "analyze/engine/subroutines/container.h"
#include "dlang/program.h"
#include "format/lacks.h"
#include "format/outdated.h"
#include "format/thread.h"

#define FACT_OF_VARIABLE(id, ...) [D_VAR_##id] = THREAD_##id,
const enum thread_fact thread_facts[D_VAR_COUNT] = {THREAD_MEMBERS(THREAD_SKIP, FACT_OF_VARIABLE)};

static size_t locals_size(const struct threads *threads)
{
    return sizeof(struct thread_locals) + threads->cell_count * sizeof(struct cell);
}

static struct thread_locals *new_locals(const struct threads *threads)
{
    return account_add(threads->account, locals_size(threads)) ? calloc(1, locals_size(threads))
                                                               : NULL;
}

bool thread_locals_are_empty(const struct threads *threads, const struct thread_locals *locals)
{
    for (size_t i = 0; i < threads->cell_count; i++)
        if (locals->cells[i].value != 0)
            return false;
    return true;
}

struct span thread_text(const struct capture_thread *thread, enum thread_fact fact)
{
    if (thread_members[fact].form != THREAD_FORM_DERIVED) {
        const char *text = capture_thread_text(thread, fact);
        return text ? span_of(text) : NO_SPAN;
    }
    if (!thread->cgroup)
        return NO_SPAN;
    struct span container = container_of_cgroup(span_of(thread->cgroup));
    bool is_global = fact == THREAD_ZONENAME && container.bytes && container.size == 0;
    return is_global ? span_of("global") : container;
}

enum engine_doubt thread_text_doubt(const struct capture_thread *thread, enum thread_fact fact,
                                    size_t most)
{
    const struct thread_member *member = &thread_members[fact];
    const char *text =
        member->form == THREAD_FORM_OPTIONAL ? capture_thread_text(thread, fact) : NULL;
    if (!text)
        return DOUBT_NONE;
    if (fact == THREAD_PROCNAME && thread->inexact & INEXACT_PROCNAME)
        return DOUBT_PROCESS_NAME;
    if ((fact == THREAD_PSARGS && thread->inexact & OUTDATED_PSARGS) ||
        (fact == THREAD_CWD && thread->inexact & OUTDATED_CWD))
        return DOUBT_OUTDATED;
    if (fact == THREAD_PSARGS && thread->inexact & INEXACT_PSARGS && strlen(text) < most)
        return DOUBT_COMMAND_LINE;
    return member->secret == SECRET_PATH && capture_path_is_cut(text) ? DOUBT_LONG_PATH
                                                                      : DOUBT_NONE;
}

const struct d_node *thread_name_tested(const struct d_program *program, const struct d_node *node)
{
    if (program->options.is_set[D_OPTION_EXECNAME] ||
        (node->operation != D_OP_EQUAL && node->operation != D_OP_NOT_EQUAL))
        return NULL;
    for (int side = 0; side < 2; side++) {
        const struct d_node *name = node->children[side], *other = node->children[!side];
        if (name->kind == D_NODE_BUILTIN && name->builtin == D_VAR_EXECNAME &&
            (other->kind == D_NODE_STRING || other->kind == D_NODE_VARIABLE))
            return other;
    }
    return NULL;
}

bool thread_name_is_searched(const struct d_program *program, const struct d_node *call)
{
    return !program->options.is_set[D_OPTION_EXECNAME] &&
           (call->subroutine == D_SUB_STRSTR || call->subroutine == D_SUB_INDEX) &&
           call->children[0]->kind == D_NODE_BUILTIN &&
           call->children[0]->builtin == D_VAR_EXECNAME;
}

static bool set_facts(struct engine *engine, uint64_t *facts, const struct capture_thread *thread)
{
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        const struct thread_member *member = &thread_members[fact];
        if (thread_member_is_number(member))
            facts[fact] = capture_thread_number(thread, fact);
        else if (thread_member_is_text(member) &&
                 !engine_make_string(engine, thread_text(thread, fact), &facts[fact]))
            return false;
    }
    facts[THREAD_INCARNATION] += engine->threads.salt;
    return true;
}

bool thread_state_describe(struct engine *engine, struct thread_state *state,
                           const struct capture_thread *thread)
{
    return set_facts(engine, state->facts, thread);
}

struct thread_state *thread_state_for_locals(struct threads *threads, struct thread_locals *locals)
{
    struct thread_state *state =
        account_add(threads->account, sizeof *state) ? calloc(1, sizeof *state) : NULL;
    if (state)
        state->locals = locals;
    return state;
}

bool thread_states_open(struct engine *engine)
{
    uint32_t pid = engine->setup.info ? capture_tracer_pid(engine->setup.info) : (uint32_t)getpid();
    struct capture_thread analyzer = {
        .incarnation = UINT64_MAX,
        .space = UINT64_MAX,
        .pid = pid,
        .tid = pid,
        .ppid = (uint32_t)getppid(),
        .pgid = (uint32_t)getpgrp(),
        .sid = (uint32_t)getsid(0),
        .uid = getuid(),
        .gid = getgid(),
        .euid = geteuid(),
        .egid = getegid(),
    };
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++)
        if (thread_members[fact].own)
            capture_thread_set_text(&analyzer, fact, thread_members[fact].own);
    struct threads *threads = &engine->threads;
    threads->account = &engine->account;
    threads->cell_count = engine->program->variable_counts[D_THREAD];
    threads->own.locals = new_locals(threads);
    if (!threads->own.locals)
        return fault_no_memory(engine);
    const struct capture_info *info = engine->setup.info;
    return engine_make_string(engine, span_of(info ? info->host : ""), &threads->host) &&
           set_facts(engine, threads->own.facts, &analyzer);
}

struct thread_locals *thread_locals_use(struct threads *threads, uint64_t incarnation)
{
    struct map_entry *entry = map_insert(&threads->locals, incarnation);
    if (entry && !entry->pointer)
        entry->pointer = new_locals(threads);
    if (!entry || !entry->pointer) {
        map_remove(&threads->locals, incarnation);
        return NULL;
    }
    struct thread_locals *locals = entry->pointer;
    locals->incarnation = incarnation;
    locals->users++;
    return locals;
}

/* A thread whose variables are all 0 costs nothing once its segment is over. */
void thread_locals_release(struct threads *threads, struct thread_locals *locals)
{
    if (--locals->users == 0 && thread_locals_are_empty(threads, locals)) {
        map_remove(&threads->locals, locals->incarnation);
        account_remove(threads->account, locals->last ? sizeof *locals->last : 0);
        free(locals->last);
        free(locals);
        account_remove(threads->account, locals_size(threads));
    }
}

struct thread_state *thread_states_meet(struct engine *engine, uint32_t id)
{
    struct threads *threads = &engine->threads;
    const struct capture_thread *thread = &engine->segment->threads[id];
    struct thread_state *state = ARENA_NEW(&threads->arena, struct thread_state);
    if (state)
        state->locals = thread_locals_use(threads, thread->incarnation);
    if (!state || !state->locals) {
        fault_no_memory(engine);
        return NULL;
    }
    state->id = id;
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++)
        state->doubts[fact] = (uint8_t)thread_text_doubt(thread, fact, engine->string_size);
    threads->by_id.items[id] = state;
    return set_facts(engine, state->facts, thread) ? state : NULL;
}

bool thread_states_enter_segment(struct threads *threads, const struct capture_segment *segment)
{
    if (segment->serial != threads->serial) {
        VECTOR_EACH(state, &threads->by_id)
            if (*state)
                thread_locals_release(threads, (*state)->locals);
        threads->by_id.count = 0;
        arena_free(&threads->arena);
        threads->serial = segment->serial;
    }
    while (threads->by_id.count < segment->thread_count)
        if (!VECTOR_PUSH(&threads->by_id, NULL))
            return false;
    return true;
}

static void mark_facts(const struct thread_state *state, struct names *names)
{
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++)
        if (thread_member_is_text(&thread_members[fact]))
            names_mark(names, state->facts[fact]);
}

static void mark_locals(const struct threads *threads, const struct thread_locals *locals,
                        struct names *names)
{
    if (locals->last)
        mark_facts(locals->last, names);
    for (size_t i = 0; i < THREAD_PATH_COUNT; i++)
        names_mark(names, locals->paths[i].word);
    for (size_t i = 0; i < threads->cell_count; i++)
        names_mark(names, locals->cells[i].value);
}

void thread_states_mark(const struct threads *threads, struct names *names)
{
    names_mark(names, threads->host);
    mark_facts(&threads->own, names);
    mark_locals(threads, threads->own.locals, names);
    VECTOR_EACH(state, &threads->by_id)
        if (*state)
            mark_facts(*state, names);
    for (const struct map_entry *entry = NULL; (entry = map_next(&threads->locals, entry));)
        mark_locals(threads, entry->pointer, names);
}

void thread_states_close(struct threads *threads)
{
    for (const struct map_entry *entry = NULL; (entry = map_next(&threads->locals, entry));) {
        free(((struct thread_locals *)entry->pointer)->last);
        free(entry->pointer);
    }
    map_free(&threads->locals);
    free(threads->own.locals);
    VECTOR_FREE(&threads->by_id);
    arena_free(&threads->arena);
}
