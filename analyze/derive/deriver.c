#include "analyze/derive/deriver.h"

#include <string.h>

#include "analyze/engine/kept.h"
#include "analyze/linux/states.h"
#include "base/glob.h"
#include "base/map.h"

/* What stands for the descriptor of a call whose entry was not seen. It matches none. */
#define NO_DESCRIPTOR UINT64_C(0x80000000)

/* One recorded probe's way to one that the program sees. */
struct route {
    const struct derived_probe *target;
    uint32_t *fields; /* for each of the target's, the field that its supply names */
    uint32_t state;   /* the source's field with the thread's state */
    bool runs_thread; /* the source fires only in a thread that is on a CPU */
    uint64_t *credit; /* for FIRES_AT_RATE, by CPU: the sampled time that has not fired yet */
};

struct source {
    VECTOR(struct route) routes;  /* in the order that they fire */
    const struct route *kept_for; /* the probe that will need something of this event */
    enum {
        SOURCE_OTHER,
        SOURCE_ON_CPU,
        SOURCE_OFF_CPU,
        SOURCE_ENQUEUE,
    } role;
    uint32_t state;
    bool is_amended;
};

/* An earlier event's values, in the places that they have at the target. */
struct keepsake {
    const struct derived_probe *target;
    uint64_t values[];
};

struct history {
    uint64_t run_time, since; /* `since` is when run_time was last brought up to date */
    bool is_running, is_queued;
    struct keepsake *keepsakes[2]; /* of its call, and of its last switch */
};

struct deriver {
    struct engine *engine;
    struct source *sources; /* by the index of a recorded probe */
    uint32_t source_count;
    struct map histories; /* by incarnation */
    bool follows_switches, hides_names;
    struct arena arena;
};

/* One recorded event, while it is dealt with. */
struct occasion {
    const struct capture_event *event;
    const struct capture_thread *thread;
    struct history *history;
    bool is_carried;
};

/* These probes belong to a thread that may be waiting by then, or whose switches are out of scope.
 */
static bool runs_thread(const struct capture_probe *probe)
{
    static const char *const names[] = {
        "census",         "tcp",    "udp",      "ip",         "done",
        "enqueue",        "start",  "oom-kill", "lwp-start",  "signal-send",
        "signal-discard", "wakeup", "off-cpu",  "cpumigrate",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(names[i], probe->provider) == 0 || strcmp(names[i], probe->name) == 0)
            return false;
    return true;
}

static uint32_t select_field(struct capture_need *needs, const struct capture_probe *probe,
                             const char *name, enum capture_field_kind kind)
{
    uint32_t field = capture_find_field(probe, name, kind);
    needs[probe->index].events = true;
    if (field != CAPTURE_NO_FIELD)
        capture_need_field(&needs[probe->index], field);
    return field;
}

static bool add_route(struct deriver *deriver, const struct derived_probe *target,
                      const struct capture_probe *source, uint32_t cpu_count,
                      struct capture_need *needs)
{
    const struct capture_need wanted = needs[target->probe.index];
    struct route route = {target, arena_array(&deriver->arena, target->fields.count + 1, 4),
                          .runs_thread = runs_thread(source)};
    if (!route.fields || (target->firing == FIRES_AT_RATE &&
                          !(route.credit = arena_array(&deriver->arena, cpu_count + 1, 8))))
        return false;
    route.state = select_field(needs, source, FIELD_NAME_STATE, FIELD_INTEGER);
    for (uint32_t i = 0; i < target->fields.count; i++) {
        const struct supply *supply = &target->supplies.items[i];
        bool is_needed = capture_needs_field(&wanted, i) || supply->kind == SUPPLY_KEPT ||
                         target->firing == FIRES_IF_SUCCEEDED;
        route.fields[i] =
            supply->name && is_needed
                ? select_field(needs, supply->kind == SUPPLY_KEPT ? target->earlier : source,
                               supply->name, target->fields.items[i].kind)
                : CAPTURE_NO_FIELD;
    }
    deriver->sources[source->index].is_amended |= !target->origin;
    deriver->follows_switches |=
        target->firing == FIRES_IF_ASLEEP || target->firing == FIRES_IF_PREEMPTED;
    return VECTOR_PUSH(&deriver->sources[source->index].routes, route);
}

static void assign_roles(struct deriver *deriver, const struct derivations *derivations,
                         struct capture_need *needs)
{
    const struct capture_probe *on_cpu = derivations_find(derivations, "sched", "", "on-cpu");
    const struct capture_probe *off_cpu = derivations_find(derivations, "sched", "", "off-cpu");
    const struct capture_probe *enqueue = derivations_find(derivations, "sched", "", "enqueue");
    if (!off_cpu || !on_cpu) {
        deriver->follows_switches = false;
        return;
    }
    bool needs_queue = deriver->follows_switches && source_covers(on_cpu, off_cpu) &&
                       source_covers(enqueue, off_cpu);
    deriver->follows_switches =
        needs_queue || (derivations->facts & (DERIVED_RUN_TIME | DERIVED_STACKS));
    if (!deriver->follows_switches)
        return;
    needs[on_cpu->index].events = true;
    deriver->sources[on_cpu->index].role = SOURCE_ON_CPU;
    deriver->sources[off_cpu->index].role = SOURCE_OFF_CPU;
    deriver->sources[off_cpu->index].state =
        select_field(needs, off_cpu, FIELD_NAME_STATE, FIELD_INTEGER);
    if (needs_queue) {
        needs[enqueue->index].events = true;
        deriver->sources[enqueue->index].role = SOURCE_ENQUEUE;
    }
}

static bool is_of_sched(const struct derived_probe *derived)
{
    return derived->origin && strcmp(derived->probe.provider, "sched") == 0;
}

/* As when they are recorded, sleep, preempt and dequeue come before their switch. */
static bool add_routes(struct deriver *deriver, const struct derivations *derivations,
                       bool of_sched, struct capture_need *needs)
{
    uint32_t cpu_count = capture_reader_info(derivations->reader)->cpu_count;
    VECTOR_EACH(each, &derivations->probes) {
        if (!*each || is_of_sched(*each) != of_sched || !needs[(*each)->probe.index].events)
            continue;
        VECTOR_EACH(source, &(*each)->sources)
            if (!add_route(deriver, *each, *source, cpu_count, needs))
                return false;
    }
    return true;
}

struct deriver *deriver_open(const struct derivations *derivations, struct engine *engine,
                             struct capture_need *needs, struct error *error)
{
    uint32_t count = capture_reader_probe_count(derivations->reader);
    struct deriver *deriver = calloc(1, sizeof *deriver);
    if (deriver && (deriver->sources = calloc(count + 1, sizeof *deriver->sources)))
        deriver->source_count = count;
    if (!deriver || !deriver->sources || !add_routes(deriver, derivations, true, needs) ||
        !add_routes(deriver, derivations, false, needs)) {
        deriver_close(deriver);
        error_begin_no_memory(error);
        return NULL;
    }
    deriver->engine = engine;
    deriver->hides_names =
        capture_reader_info(derivations->reader)->edits.redacted & REDACTED_COMMANDS;
    for (uint32_t i = 0; i < count; i++)
        VECTOR_EACH(route, &deriver->sources[i].routes)
            if (route->target->earlier)
                deriver->sources[route->target->earlier->index].kept_for = route;
    assign_roles(deriver, derivations, needs);
    return deriver;
}

static void free_history(struct history *history)
{
    for (size_t i = 0; history && i < COUNT_OF(history->keepsakes); i++)
        free(history->keepsakes[i]);
    free(history);
}

void deriver_close(struct deriver *deriver)
{
    if (!deriver)
        return;
    for (struct map_entry *entry = NULL; (entry = map_next(&deriver->histories, entry));)
        free_history(entry->pointer);
    map_free(&deriver->histories);
    for (uint32_t i = 0; i < deriver->source_count; i++)
        VECTOR_FREE(&deriver->sources[i].routes);
    free(deriver->sources);
    arena_free(&deriver->arena);
    free(deriver);
}

static struct keepsake **keepsake_for(struct history *history, const struct derived_probe *target)
{
    return &history->keepsakes[capture_probe_is(&target->probe, PROBE_IS_ON_CPU)];
}

static void let_go(struct deriver *deriver, struct keepsake **place)
{
    struct keepsake *keepsake = *place;
    for (size_t i = 0; keepsake && i < keepsake->target->fields.count; i++)
        if (keepsake->target->fields.items[i].kind != FIELD_INTEGER)
            engine_let_go(deriver->engine, keepsake->values[i]);
    free(keepsake);
    *place = NULL;
}

static bool keep(struct deriver *deriver, const struct route *route, const struct occasion *now)
{
    const struct derived_probe *target = route->target;
    struct keepsake **place = keepsake_for(now->history, target);
    let_go(deriver, place);
    if (!(*place = calloc(1, sizeof **place + target->fields.count * sizeof(uint64_t))))
        return engine_lack_memory(deriver->engine);
    (*place)->target = target;
    for (size_t i = 0; i < target->fields.count; i++)
        if (target->supplies.items[i].kind == SUPPLY_KEPT && route->fields[i] != CAPTURE_NO_FIELD)
            (*place)->values[i] = engine_keep(deriver->engine, &target->fields.items[i],
                                              now->event->values[route->fields[i]]);
    return true;
}

static uint64_t recall(const struct route *route, size_t field, const struct occasion *now)
{
    const struct keepsake *keepsake = *keepsake_for(now->history, route->target);
    if (keepsake && keepsake->target == route->target)
        return keepsake->values[field];
    return route->target->fields.items[field].kind == FIELD_INTEGER ? NO_DESCRIPTOR
                                                                    : FACT_NOT_TAKEN;
}

static void set_running(struct history *history, bool is_running, uint64_t time)
{
    if (history->is_running && time > history->since)
        history->run_time += time - history->since;
    history->since = time;
    history->is_running = is_running;
}

/* It counts from where the capture first shows the thread, and from 1, as scripts test it for 0. */
static uint64_t run_time(const struct route *route, const struct occasion *now)
{
    struct history *history = now->history;
    bool shows_running = route->runs_thread && !now->is_carried;
    set_running(history, history->is_running || shows_running, now->event->time);
    return history->run_time + 1;
}

static uint64_t supply(struct deriver *deriver, const struct route *route, size_t field,
                       const struct occasion *now)
{
    switch (route->target->supplies.items[field].kind) {
    case SUPPLY_SOURCE:
        return route->fields[field] == CAPTURE_NO_FIELD ? 0
                                                        : now->event->values[route->fields[field]];
    case SUPPLY_KEPT:
        return recall(route, field, now);
    case SUPPLY_ONE:
        return 1;
    case SUPPLY_PID:
        return now->thread->pid;
    case SUPPLY_TID:
        return now->thread->tid;
    case SUPPLY_THREAD_ADDRESS:
        return now->thread->address;
    case SUPPLY_PROCESS_NAME:
        return engine_process_name(deriver->engine, now->event->thread);
    case SUPPLY_CPU:
        return now->event->cpu;
    case SUPPLY_RUN_TIME:
        return run_time(route, now);
    }
    return 0;
}

/* Each sample stands for its period of that CPU's time, and the other rate fires once in its own.
 */
static uint64_t resample(const struct route *route, uint32_t cpu)
{
    uint64_t period = route->target->period, before = route->credit[cpu] + period / 2;
    uint64_t after = before + route->target->source_period;
    route->credit[cpu] = (route->credit[cpu] + route->target->source_period) % period;
    return after / period - before / period;
}

/*
 * A thread may be preempted on its way to sleep, with its state set already. What tells is that it
 * has joined the run queue while it ran.
 */
static bool is_preempted(const struct route *route, const struct occasion *now)
{
    return now->event->values[route->state] == SRUN || now->history->is_queued;
}

static uint64_t count_firings(const struct deriver *deriver, const struct route *route,
                              const struct occasion *now)
{
    /* A thread outside the recorder's pid namespace has the id 0 too. */
    bool is_idle = now->thread->tid == 0 &&
                   (deriver->hides_names || glob_matches("swapper*", now->thread->execname));
    switch (route->target->firing) {
    case FIRES_ALWAYS:
        return 1;
    case FIRES_UNLESS_IDLE:
        return !is_idle;
    case FIRES_IF_ASLEEP:
        return !is_idle && !is_preempted(route, now) && now->event->values[route->state] != SZOMB;
    case FIRES_IF_PREEMPTED:
        return !is_idle && is_preempted(route, now);
    case FIRES_IF_SUCCEEDED:
        return (int64_t)now->event->values[route->fields[0]] >= 0;
    case FIRES_AT_RATE:
        return resample(route, now->event->cpu);
    }
    return 0;
}

static bool follow(struct deriver *deriver, const struct route *route, const struct occasion *now)
{
    uint64_t values[CAPTURE_MAX_FIELDS], count = count_firings(deriver, route, now);
    struct capture_event event = *now->event;
    event.probe = &route->target->probe;
    event.values = values;
    for (size_t i = 0; count > 0 && i < route->target->fields.count; i++)
        values[i] = supply(deriver, route, i, now);
    for (; count > 0; count--)
        if (!engine_fire(deriver->engine, &event))
            return false;
    return true;
}

static bool fire_all(struct deriver *deriver, const struct source *source,
                     const struct occasion *now)
{
    bool has_fired = source->is_amended;
    VECTOR_EACH(route, &source->routes) {
        if (!has_fired && !is_of_sched(route->target)) {
            has_fired = true;
            if (!engine_fire(deriver->engine, now->event))
                return false;
        }
        if (!follow(deriver, route, now))
            return false;
    }
    return has_fired || engine_fire(deriver->engine, now->event);
}

static void note_switch(const struct source *source, const struct occasion *now)
{
    if (source->role == SOURCE_OTHER || now->is_carried)
        return;
    struct history *history = now->history;
    if (source->role == SOURCE_ENQUEUE)
        history->is_queued = history->is_running;
    else
        set_running(history, source->role == SOURCE_ON_CPU, now->event->time);
}

/* Memory follows the threads that are alive, or without switches those that are in a call. */
static void forget_if_done(struct deriver *deriver, const struct source *source,
                           const struct occasion *now)
{
    struct history *history = now->history;
    bool has_ended = source->role == SOURCE_OFF_CPU && source->state != CAPTURE_NO_FIELD &&
                     now->event->values[source->state] == SZOMB;
    if (!has_ended && (deriver->follows_switches || history->keepsakes[0]))
        return;
    for (size_t i = 0; i < COUNT_OF(history->keepsakes); i++)
        let_go(deriver, &history->keepsakes[i]);
    free(history);
    map_remove(&deriver->histories, now->thread->incarnation);
}

static bool fire_with_history(struct deriver *deriver, const struct source *source,
                              struct occasion *now, bool fires)
{
    struct map_entry *entry = map_insert(&deriver->histories, now->thread->incarnation);
    if (!entry || (!entry->pointer && !(entry->pointer = calloc(1, sizeof(struct history)))))
        return engine_lack_memory(deriver->engine);
    now->history = entry->pointer;
    note_switch(source, now);
    bool goes_on = (!source->kept_for || keep(deriver, source->kept_for, now)) &&
                   (!fires || fire_all(deriver, source, now));
    VECTOR_EACH(route, &source->routes)
        if (route->target->earlier)
            let_go(deriver, keepsake_for(now->history, route->target));
    now->history->is_queued &= source->role != SOURCE_OFF_CPU;
    forget_if_done(deriver, source, now);
    return goes_on;
}

bool deriver_fire(struct deriver *deriver, const struct capture_segment *segment,
                  const struct capture_event *event, enum deriver_use use)
{
    const struct source *source = &deriver->sources[event->probe->index];
    struct history none = {0};
    struct occasion now = {event, &segment->threads[event->thread], &none, use == DERIVER_CARRIES};
    if (source->role != SOURCE_OTHER || source->kept_for || source->is_amended ||
        (deriver->follows_switches && source->routes.count > 0))
        return fire_with_history(deriver, source, &now, use != DERIVER_WATCHES);
    return use == DERIVER_WATCHES || fire_all(deriver, source, &now);
}
