#include "analyze/engine/storage/threads.h"

#include <unistd.h>

#include "analyze/engine/fault.h"
#include "analyze/engine/subroutines/container.h"

const enum thread_fact thread_facts[D_VAR_COUNT] = {
    [D_VAR_PID] = THREAD_PID,
    [D_VAR_TID] = THREAD_TID,
    [D_VAR_PPID] = THREAD_PPID,
    [D_VAR_UID] = THREAD_UID,
    [D_VAR_GID] = THREAD_GID,
    [D_VAR_EXECNAME] = THREAD_EXECNAME,
    [D_VAR_CURTHREAD] = THREAD_ADDRESS,
    [D_VAR_CWD] = THREAD_CWD,
    [D_VAR_ROOT] = THREAD_ROOT,
    [D_VAR_CGROUP] = THREAD_CGROUP,
    [D_VAR_CONTAINER] = THREAD_CONTAINER,
    [D_VAR_ZONENAME] = THREAD_ZONENAME,
    [D_VAR_PSARGS] = THREAD_PSARGS,
    [D_VAR_PGID] = THREAD_PGID,
    [D_VAR_SID] = THREAD_SID,
    [D_VAR_EUID] = THREAD_EUID,
    [D_VAR_EGID] = THREAD_EGID,
    [D_VAR_START_TIME] = THREAD_START_TIME,
    [D_VAR_IS_32_BIT] = THREAD_IS_32_BIT,
};

static struct thread_locals *new_locals(const struct threads *threads)
{
    return calloc(1, sizeof(struct thread_locals) + threads->cell_count * sizeof(struct cell));
}

static bool holds_nothing(const struct threads *threads, const struct thread_locals *locals)
{
    for (size_t i = 0; i < threads->cell_count; i++)
        if (locals->cells[i].value != 0)
            return false;
    return true;
}

void thread_set_numbers(uint64_t *facts, const struct capture_thread *thread)
{
    facts[THREAD_INCARNATION] = thread->incarnation;
    facts[THREAD_SPACE] = thread->space;
    facts[THREAD_ADDRESS] = thread->address;
    facts[THREAD_START_TIME] = thread->start_time;
    facts[THREAD_PID] = thread->pid;
    facts[THREAD_TID] = thread->tid;
    facts[THREAD_PPID] = thread->ppid;
    facts[THREAD_PGID] = thread->pgid;
    facts[THREAD_SID] = thread->sid;
    facts[THREAD_UID] = thread->uid;
    facts[THREAD_GID] = thread->gid;
    facts[THREAD_EUID] = thread->euid;
    facts[THREAD_EGID] = thread->egid;
    facts[THREAD_IS_32_BIT] = thread->is_32_bit;
}

static struct span span_if_taken(const char *text)
{
    return text ? span_of(text) : NO_SPAN;
}

struct span thread_text(const struct capture_thread *thread, enum thread_fact fact)
{
    struct span cgroup = span_if_taken(thread->cgroup);
    struct span container =
        cgroup.bytes && fact >= THREAD_CONTAINER ? container_of_cgroup(cgroup) : NO_SPAN;
    const struct span texts[THREAD_FACT_COUNT] = {
        [THREAD_EXECNAME] = span_of(thread->execname),
        [THREAD_PSARGS] = span_if_taken(thread->psargs),
        [THREAD_CWD] = span_if_taken(thread->cwd),
        [THREAD_ROOT] = span_if_taken(thread->root),
        [THREAD_CGROUP] = cgroup,
        [THREAD_CONTAINER] = container,
        [THREAD_ZONENAME] = container.bytes && container.size == 0 ? span_of("global") : container,
    };
    return texts[fact];
}

static bool set_facts(struct engine *engine, uint64_t *facts, const struct capture_thread *thread)
{
    thread_set_numbers(facts, thread);
    facts[THREAD_INCARNATION] += engine->threads.salt;
    for (enum thread_fact fact = THREAD_FIRST_TEXT; fact < THREAD_FACT_COUNT; fact++)
        if (!engine_make_string(engine, thread_text(thread, fact), &facts[fact]))
            return false;
    return true;
}

bool thread_states_open(struct engine *engine)
{
    /* As $pid: over a capture, a number that no recorded process has. */
    uint32_t pid = engine->setup.info ? INT32_MAX : (uint32_t)getpid();
    const struct capture_thread analyzer = {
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
        .execname = "dtrace",
        .psargs = "dtrace",
        .cwd = "/",
        .root = "/",
        .cgroup = "/",
    };
    struct threads *threads = &engine->threads;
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
    if (--locals->users == 0 && holds_nothing(threads, locals)) {
        map_remove(&threads->locals, locals->incarnation);
        free(locals);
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
    for (size_t i = THREAD_FIRST_TEXT; i < THREAD_FACT_COUNT; i++)
        names_mark(names, state->facts[i]);
}

static void mark_locals(const struct threads *threads, const struct thread_locals *locals,
                        struct names *names)
{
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
    for (const struct map_entry *entry = NULL; (entry = map_next(&threads->locals, entry));)
        free(entry->pointer);
    map_free(&threads->locals);
    free(threads->own.locals);
    VECTOR_FREE(&threads->by_id);
    arena_free(&threads->arena);
}
