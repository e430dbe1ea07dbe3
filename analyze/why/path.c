/*
 * Follows a critical path backward in time, one event at a time.
 *
 * At any time the path is a chain: the thread that was asked about, the thread that will wake it,
 * the one that will wake that, and so on. Only the last link can be running or waiting for a CPU.
 * A wake-up of the last link adds its waker to the chain. When any link is seen leaving its CPU,
 * its wait is explained, and the links after it are dropped.
 *
 * A link's state is what its thread was doing just before the latest event that was visited. So
 * on-cpu turns a running link into a queued one, a wake-up turns that into a blocked one, and
 * off-cpu makes it running again.
 */
#include "analyze/why/path.h"

#include "base/arena.h"
#include "base/units.h"

enum {
    LONGEST_CHAIN = 64
};

/* How long before a wake-up the disk's or the packet's event that led to it may lie. */
#define CAUSE_REACH (5 * NS_PER_MS)

/* What is known of any thread, on the path or not, from its later events. */
struct task {
    uint32_t level; /* its place in the chain plus 1, or 0 */
    bool is_in_call;
    struct why_call call;
    struct why_shared_call *shared; /* once a step needs the call */
    uint64_t throttled; /* how much of its wait for a CPU is still to be charged to that */
};

/* A thread record of the segment in hand. */
struct known_thread {
    struct task *task;
    struct why_who who;
    uint64_t start_time;
    bool is_outside; /* of the scope, so the capture has none of its own events */
};

struct link {
    struct known_thread thread;
    enum why_step_kind state;
    uint64_t end; /* of the span in that state */
    uint32_t cpu;

    struct map samples;
    struct why_steps below; /* of a blocked span, or the parts of a queued one so far */
    uint64_t queued_end;    /* where the next of those parts ends */

    /* Of a blocked span. `ending` is STEP_BLOCKED if the next link explains it. */
    enum why_step_kind ending;
    struct why_who waker;
    uint64_t place;

    /*
     * A wake-up can fire just before its thread leaves the CPU, and then all of the wait was for a
     * CPU. Such a wait is held here until that wake-up is seen. Without one, nothing is known of
     * it.
     */
    struct why_steps unconfirmed;
};

struct path {
    struct why_events *events;
    const struct why_question *question;
    struct why_steps *steps;

    struct link chain[LONGEST_CHAIN];
    uint32_t length;
    struct link *seeker; /* a blocked link that does not know yet what its wake-up came through */
    size_t open_call_count;
    size_t outages_left; /* those that end before the latest event that was visited */

    struct arena arena;
    struct map tasks; /* by tid */
    uint64_t serial;
    VECTOR(struct known_thread) threads; /* by their id in the segment */
};

static void check(struct path *path, bool ok)
{
    path->events->has_no_memory |= !ok;
}

struct why_who why_identify(struct why_events *events, const struct capture_thread *thread)
{
    return (struct why_who){thread->pid, thread->tid, why_text(events, thread->execname),
                            why_text(events, thread->psargs)};
}

static struct task *find_task(struct path *path, const struct why_who *who)
{
    struct map_entry *entry = map_insert(&path->tasks, who->tid);
    /* Until a call's entry or return shows otherwise, a thread may be in one that returns later. */
    const struct task unknown = {.is_in_call = path->events->has_calls && who->command};
    if (entry && !entry->pointer)
        entry->pointer = arena_copy(&path->arena, &unknown, sizeof unknown);
    check(path, entry && entry->pointer);
    return entry ? entry->pointer : NULL;
}

static const struct known_thread *find_thread(struct path *path, const struct why_event *event)
{
    const struct capture_segment *segment = event->segment;
    if (path->serial != segment->serial || path->threads.count < segment->thread_count) {
        check(path, VECTOR_RENEW(&path->threads, segment->thread_count));
        if (path->events->has_no_memory)
            return NULL;
        path->serial = segment->serial;
        path->threads.count = segment->thread_count;
        memset(path->threads.items, 0, segment->thread_count * sizeof *path->threads.items);
    }
    struct known_thread *known = &path->threads.items[event->thread];
    if (!known->task) {
        const struct capture_thread *thread = why_thread(event);
        struct why_who who = why_identify(path->events, thread);
        *known = (struct known_thread){find_task(path, &who), who, thread->start_time,
                                       thread->tid == 0 || thread->uid == UINT32_MAX};
    }
    return known->task ? known : NULL;
}

/* Calls */

static struct why_shared_call *share_call(struct path *path, struct task *task)
{
    if (!task->shared) {
        check(path, (task->shared = calloc(1, sizeof *task->shared)) != NULL);
        if (!task->shared)
            return NULL;
        *task->shared = (struct why_shared_call){.references = 1, .is_open = true};
        path->open_call_count++;
    }
    task->shared->references++;
    return task->shared;
}

/* Earlier events of the thread are not about the call that it was in. */
static void close_call(struct path *path, struct task *task)
{
    if (task->shared) {
        task->shared->call = task->call;
        task->shared->is_open = false;
        why_shared_call_release(task->shared);
        task->shared = NULL;
        path->open_call_count--;
    }
    task->call = (struct why_call){0};
    task->is_in_call = false;
}

static void learn_call(struct path *path, struct why_call *call, const struct why_event *event)
{
    struct why_events *events = path->events;
    if (!call->name)
        call->name = event->role->call ? event->role->call : why_word(events, event, WHY_CALL);
    if (!call->file)
        call->file = why_file(path->events, event);
    if (!call->kernel_stack)
        call->kernel_stack = why_word(events, event, WHY_KERNEL_STACK);
    if (!call->user_stack)
        call->user_stack = why_word(events, event, WHY_USER_STACK);
}

/* Spans */

static struct link *last_link(struct path *path)
{
    return &path->chain[path->length - 1];
}

static struct why_steps *steps_of(struct path *path, struct link *link)
{
    return link == path->chain ? path->steps : &link[-1].below;
}

/* A step for the part of [begin, end) that was asked about, which may be none of it. */
static struct why_step make_step(const struct path *path, enum why_step_kind kind,
                                 const struct link *link, uint64_t begin, uint64_t end)
{
    begin = MAX_OF(begin, path->question->from);
    end = MIN_OF(end, path->question->until);
    return (struct why_step){.kind = kind,
                             .nanoseconds = end > begin ? end - begin : 0,
                             .count = 1,
                             .first_time = begin,
                             .who = kind < STEP_DISK ? link->thread.who : (struct why_who){0}};
}

static void add_step(struct path *path, struct why_steps *steps, struct why_step step)
{
    if (step.nanoseconds > 0)
        check(path, why_steps_add(steps, step));
}

/* The link has waited for its CPU from `begin` on, while `holder` had it. That may be NULL. */
static void add_queued_part(struct path *path, struct link *link, uint64_t begin,
                            const struct why_who *holder)
{
    struct task *task = link->thread.task;
    uint64_t end = link->queued_end, throttled = MIN_OF(task->throttled, end - begin);
    struct why_step step = make_step(path, STEP_QUEUED, link, begin, end - throttled);
    if (holder && holder->pid != 0)
        step.other = *holder;
    add_step(path, &link->below, step);
    add_step(path, &link->below, make_step(path, STEP_THROTTLED, link, end - throttled, end));
    task->throttled -= throttled;
    link->queued_end = begin;
}

static void end_blocked_span(struct path *path, struct link *link, uint64_t begin)
{
    struct why_step step = make_step(path, STEP_BLOCKED, link, begin, link->end);
    if (path->seeker == link)
        path->seeker = NULL;
    if (step.nanoseconds == 0)
        return;
    if (link->ending == STEP_BLOCKED) {
        step.other = link->waker;
        step.place = link->place;
    } else {
        struct why_step ending = make_step(path, link->ending, link, begin, link->end);
        ending.other = link->waker;
        ending.place = link->place;
        add_step(path, &link->below, ending);
    }
    step.shared = share_call(path, link->thread.task);
    step.below = link->below;
    link->below = (struct why_steps){0};
    add_step(path, steps_of(path, link), step);
}

static void give_up_unconfirmed(struct path *path, struct link *link)
{
    VECTOR_EACH(step, &link->unconfirmed.list) {
        step->kind = STEP_UNKNOWN;
        step->other = (struct why_who){0};
    }
    check(path, why_steps_move(steps_of(path, link), &link->unconfirmed));
}

/* Accounts for the last link's span, which began at `begin`. Before that it was in `state`. */
static void end_span(struct path *path, uint64_t begin, enum why_step_kind state)
{
    struct link *link = last_link(path);
    begin = MIN_OF(begin, link->end);
    give_up_unconfirmed(path, link);
    if (link->state == STEP_BLOCKED) {
        end_blocked_span(path, link, begin);
    } else if (link->state == STEP_QUEUED) {
        add_queued_part(path, link, MIN_OF(begin, link->queued_end), NULL);
        check(path, why_steps_move(steps_of(path, link), &link->below));
    } else {
        struct why_step step = make_step(path, link->state, link, begin, link->end);
        step.samples = link->samples; /* empty unless the step has time */
        link->samples = (struct map){0};
        if (step.nanoseconds == 0)
            map_free(&step.samples);
        add_step(path, steps_of(path, link), step);
    }
    link->state = state;
    link->end = link->queued_end = begin;
}

/* The span turns out not to be what it seemed. */
static void restate_span(struct path *path, struct link *link, enum why_step_kind state)
{
    why_steps_free(&link->below);
    map_free(&link->samples);
    link->state = state;
    link->queued_end = link->end;
    if (path->seeker == link)
        path->seeker = NULL;
}

static void leave_link(struct link *link)
{
    if (link->thread.task && link->state != STEP_UNBORN)
        link->thread.task->level = 0;
    why_steps_free(&link->below);
    why_steps_free(&link->unconfirmed);
    map_free(&link->samples);
}

static void shorten_chain(struct path *path, uint32_t length, uint64_t time)
{
    for (; path->length > length; path->length--) {
        end_span(path, time, last_link(path)->state);
        leave_link(last_link(path));
    }
}

static void add_link(struct path *path, const struct known_thread *thread, uint64_t end)
{
    path->chain[path->length++] =
        (struct link){.thread = *thread, .state = STEP_RUNNING, .end = end, .queued_end = end};
    thread->task->level = path->length;
}

/* Events */

/* Makes the thread's link the last one, if it has one. */
static struct link *return_to(struct path *path, const struct known_thread *thread, uint64_t time)
{
    if (thread->task->level == 0)
        return NULL;
    shorten_chain(path, thread->task->level, time);
    return last_link(path);
}

static void on_switch(struct path *path, const struct why_event *event,
                      const struct why_who *holder)
{
    struct link *link = last_link(path);
    if (link->state == STEP_QUEUED && link->cpu == event->cpu)
        add_queued_part(path, link, MIN_OF(event->time, link->queued_end), holder);
    if (path->seeker && path->seeker->cpu == event->cpu)
        path->seeker = NULL;
}

static void end_wait(struct path *path, struct link *link, const struct why_event *event)
{
    bool sleeps = why_number(event, WHY_STATE) != SRUN;
    struct why_steps held = {0};
    if (link->state == STEP_RUNNING) {
        restate_span(path, link, STEP_UNKNOWN);
    } else if (link->state == STEP_BLOCKED && !sleeps) {
        restate_span(path, link, STEP_QUEUED);
    } else if (link->state == STEP_QUEUED && sleeps) {
        add_queued_part(path, link, MIN_OF(event->time, link->queued_end), NULL);
        held = link->below;
        link->below = (struct why_steps){0};
    }
    end_span(path, event->time, STEP_RUNNING);
    why_steps_free(&link->unconfirmed);
    link->unconfirmed = held;
}

static void on_off_cpu(struct path *path, const struct why_event *event,
                       const struct known_thread *thread)
{
    struct task *task = thread->task;
    struct link *link = return_to(path, thread, event->time);
    if (link) {
        end_wait(path, link, event);
        link->thread = *thread;
    }
    on_switch(path, event, NULL);
    if (task->shared)
        learn_call(path, &task->call, event);
    if (!task->is_in_call)
        close_call(path, task);
    task->throttled = 0;
}

static void on_on_cpu(struct path *path, const struct why_event *event,
                      const struct known_thread *thread)
{
    struct link *link = return_to(path, thread, event->time);
    if (!link) {
        on_switch(path, event, &thread->who);
        return;
    }
    if (link->state != STEP_RUNNING)
        restate_span(path, link, STEP_UNKNOWN);
    end_span(path, event->time, STEP_QUEUED);
    link->thread = *thread;
    link->cpu = event->cpu;
    learn_call(path, &thread->task->call, event);
}

static enum why_step_kind ending_of(const struct path *path, const struct why_event *event,
                                    const struct known_thread *waker)
{
    switch (why_number(event, WHY_CAUSE)) {
    case WAKE_THREAD:
        if (waker->is_outside)
            return STEP_OUTSIDE;
        /* A thread that the chain holds to be blocked can wake another only if events are lost. */
        return waker->task->level              ? STEP_UNKNOWN
               : path->length == LONGEST_CHAIN ? STEP_TOO_DEEP
                                               : STEP_BLOCKED;
    case WAKE_TIMER:
        return STEP_TIMER;
    case WAKE_DISK:
        return STEP_DISK;
    case WAKE_PACKET:
        return STEP_NETWORK;
    default:
        return STEP_INTERRUPT;
    }
}

static void on_wakeup(struct path *path, const struct why_event *event,
                      const struct known_thread *waker)
{
    struct link *link = last_link(path);
    if (why_number(event, WHY_SUBJECT) != link->thread.who.tid)
        return;
    check(path, why_steps_move(steps_of(path, link), &link->unconfirmed));
    if (link->state != STEP_QUEUED)
        return;
    end_span(path, event->time, STEP_BLOCKED);
    link->ending = ending_of(path, event, waker);
    link->waker = (struct why_who){0};
    link->place = 0;
    link->cpu = event->cpu;
    path->seeker = link;
    if (link->ending == STEP_OUTSIDE)
        link->waker = (struct why_who){.pid = waker->who.pid, .name = waker->who.name};
    if (link->ending == STEP_BLOCKED) {
        link->waker = waker->who;
        add_link(path, waker, link->end);
    }
}

/* Before a thread began, the path is that of its creator. */
static void on_create(struct path *path, const struct why_event *event,
                      const struct known_thread *creator)
{
    struct link *link = last_link(path);
    if (why_number(event, WHY_SUBJECT) != link->thread.who.tid || link->state != STEP_QUEUED ||
        creator->is_outside || creator->task->level != 0)
        return;
    end_span(path, event->time, STEP_RUNNING);
    uint64_t end = link->end;
    leave_link(link);
    path->length--;
    add_link(path, creator, end);
}

/* Earlier events with the last link's tid are those of another thread. */
static void pass_birth(struct path *path, uint64_t time)
{
    struct link *link = last_link(path);
    if (time >= link->thread.start_time || link->state == STEP_UNBORN)
        return;
    end_span(path, link->thread.start_time, STEP_UNBORN);
    link->thread.task->level = 0;
}

static void settle_place(struct path *path, struct buffer *text)
{
    check(path, !text->failed);
    path->seeker->place = why_text(path->events, buffer_text(text));
    path->seeker = NULL;
    buffer_free(text);
}

static bool may_have_woken(const struct path *path, const struct why_event *event)
{
    const struct link *link = path->seeker;
    return link && link->cpu == event->cpu && link->end - event->time < CAUSE_REACH;
}

static const char *place_text(struct path *path, const struct why_event *event)
{
    return names_text(path->events->names, why_word(path->events, event, WHY_PLACE)).bytes;
}

static void on_disk_done(struct path *path, const struct why_event *event)
{
    if (!may_have_woken(path, event) || path->seeker->ending != STEP_DISK)
        return;
    struct buffer text = {0};
    buffer_printf(&text, "%s, %s", place_text(path, event),
                  why_number(event, WHY_FLAGS) & B_READ ? "read"
                  : why_number(event, WHY_AMOUNT)       ? "write"
                                                        : "flush");
    settle_place(path, &text);
}

static void on_receive(struct path *path, const struct why_event *event)
{
    if (!may_have_woken(path, event) ||
        (path->seeker->ending != STEP_NETWORK && path->seeker->ending != STEP_BLOCKED) ||
        why_number(event, WHY_SUBJECT) != path->seeker->thread.who.pid)
        return;
    struct buffer text = {0};
    const char *address = place_text(path, event);
    bool is_ipv6 = strchr(address, ':');
    buffer_printf(&text, "%s%s%s:%u", is_ipv6 ? "[" : "", address, is_ipv6 ? "]" : "",
                  (unsigned)why_number(event, WHY_AMOUNT));
    settle_place(path, &text);
}

/* A thread that wakes another from inside a call does so through that call's file. */
static void on_call_edge(struct path *path, const struct why_event *event, struct task *task)
{
    bool is_entry = event->role->kind == WHY_ENTRY;
    if (path->seeker && task->level == (uint32_t)(path->seeker - path->chain) + 2) {
        path->seeker->place = is_entry ? why_file(path->events, event) : 0;
        path->seeker = NULL;
    }
    if (is_entry && task->shared)
        learn_call(path, &task->call, event);
    close_call(path, task);
    if (!is_entry) {
        task->call.name = event->role->call;
        task->is_in_call = true;
    }
}

static void on_sample(struct path *path, const struct why_event *event, const struct task *task)
{
    struct link *link = last_link(path);
    if (task->level != path->length || link->state != STEP_RUNNING ||
        event->time < path->question->from || event->time >= path->question->until)
        return;
    uint64_t stack = why_word(path->events, event, WHY_USER_STACK);
    struct map_entry *entry =
        map_insert(&link->samples, stack ? stack : why_word(path->events, event, WHY_KERNEL_STACK));
    check(path, entry != NULL);
    if (entry)
        entry->number++;
}

/* What an event says of its own thread, which matters also before the trail is taken up. */
static void describe(struct path *path, const struct why_event *event, struct task *task)
{
    switch (event->role->kind) {
    case WHY_ENTRY:
    case WHY_RETURN:
        on_call_edge(path, event, task);
        break;
    case WHY_CENSUS:
        if (why_number(event, WHY_STATE) == SSLEEP || why_number(event, WHY_STATE) == SSTOP)
            learn_call(path, &task->call, event);
        break;
    case WHY_LONG_WAIT:
        learn_call(path, &task->call, event);
        break;
    case WHY_THROTTLED:
        task->throttled = why_number(event, WHY_AMOUNT);
        break;
    case WHY_OFF_CPU:
        if (event->time > path->question->trail_end && !task->is_in_call)
            close_call(path, task);
        break;
    default:
        break;
    }
}

static void advance(struct path *path, const struct why_event *event,
                    const struct known_thread *thread)
{
    pass_birth(path, event->time);
    switch (event->role->kind) {
    case WHY_OFF_CPU:
        on_off_cpu(path, event, thread);
        break;
    case WHY_ON_CPU:
        on_on_cpu(path, event, thread);
        break;
    case WHY_WAKEUP:
        on_wakeup(path, event, thread);
        break;
    case WHY_CREATE:
        on_create(path, event, thread);
        break;
    case WHY_DISK_DONE:
        on_disk_done(path, event);
        break;
    case WHY_RECEIVE:
        on_receive(path, event);
        break;
    case WHY_SAMPLE:
        on_sample(path, event, thread->task);
        break;
    default:
        break;
    }
}

/* Unseen, a thread may have left its call and begun another. So a call explains only one more wait.
 */
static void lose_calls(struct path *path)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&path->tasks, entry));)
        if (entry->pointer)
            ((struct task *)entry->pointer)->is_in_call = false;
}

/* Unseen, any thread of the chain may have run, and begun another wait. */
static void lose_trail(struct path *path, uint64_t time)
{
    pass_birth(path, time);
    shorten_chain(path, 1, time);
    if (path->chain->state != STEP_UNBORN)
        end_span(path, time, STEP_UNKNOWN);
}

static void pass_outages(struct path *path, uint64_t time)
{
    for (const struct why_outage *outages = path->events->outages.items;
         path->outages_left > 0 && outages[path->outages_left - 1].until > time;) {
        const struct why_outage *outage = &outages[--path->outages_left];
        if (!outage->is_of_switches)
            lose_calls(path);
        else if (outage->from < path->question->trail_end)
            lose_trail(path, MIN_OF(outage->until, path->question->trail_end));
    }
}

static bool visit(void *context, const struct why_event *event)
{
    struct path *path = context;
    const struct known_thread *thread = find_thread(path, event);
    if (!thread)
        return false;
    pass_outages(path, event->time);
    describe(path, event, thread->task);
    if (event->time <= path->question->trail_end)
        advance(path, event, thread);
    return path->chain->end > path->question->from || path->chain->unconfirmed.list.count > 0 ||
           path->open_call_count > 0;
}

static void finish(struct path *path)
{
    pass_outages(path, 0);
    pass_birth(path, 0);
    shorten_chain(path, 0, 0);
    for (struct map_entry *entry = NULL; (entry = map_next(&path->tasks, entry));)
        if (entry->pointer)
            close_call(path, entry->pointer);
    check(path, why_steps_finish(path->steps));
}

bool why_follow_path(struct why_events *events, const struct why_question *question,
                     struct why_steps *steps, struct error *error)
{
    struct path *path = calloc(1, sizeof *path);
    if (!path)
        return error_no_memory(error);
    *path = (struct path){.events = events,
                          .question = question,
                          .steps = steps,
                          .outages_left = events->outages.count};
    struct known_thread asked = {find_task(path, &question->who), question->who, 0, false};
    bool ok = true;
    if (asked.task) {
        add_link(path, &asked, question->trail_end);
        path->chain->state = question->last_state;
        path->chain->ending = STEP_UNFINISHED;
        path->chain->cpu = question->last_cpu;
        ok = why_scan_backward(events, question->trail_end + WHY_LOOKAHEAD, visit, path, error);
        finish(path);
    }
    arena_free(&path->arena);
    map_free(&path->tasks);
    VECTOR_FREE(&path->threads);
    free(path);
    return ok && (!events->has_no_memory || error_no_memory(error));
}
