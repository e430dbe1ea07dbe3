/* Keeps up with the processes that start, and the files that they map, while recording. */
#include <errno.h>

#include "base/units.h"
#include "record/providers/user/state.h"

static const uint64_t sweep_period = 250 * NS_PER_MS;

static uint64_t now(const struct user_state *state)
{
    return identity_now(&state->machine->identity);
}

/*
 * Processes may have started, or mapped files, between planning and now. The sideband did not see
 * that, so one more scan of /proc is due.
 */
bool user_watch(struct provider_context *context, const struct machine *machine, int *fd,
                struct error *error)
{
    struct user_state *state = context->state;
    if (!state)
        return true;
    state->machine = machine;
    state->needs_scan = true;
    state->sideband = sideband_open(machine, now(state), error);
    if (state->sideband)
        *fd = sideband_fd(state->sideband);
    return state->sideband != NULL;
}

static bool is_in_scope(const struct user_state *state, uint32_t pid)
{
    const struct scope_options *scope = state->context->scope;
    return pid != 0 && scope_includes(&state->machine->scope, (pid_t)pid) &&
           (!scope->cgroup || scope_options_include(scope, (pid_t)pid));
}

static bool is_open(const struct user_state *state)
{
    return state->has_open_usdt || state->has_open_functions;
}

bool user_excuse(struct user_state *state, const struct error *error)
{
    if (!state->machine || error->system_code == ENOMEM)
        return false;
    if (!state->has_noted_failure)
        note(state->context->notes, "some probes that appeared later are not attached: %s",
             error->message);
    state->has_noted_failure = true;
    return true;
}

static bool catch_up(struct user_state *state, struct process *process)
{
    struct error error;
    return user_apply_requests(state, process) &&
           (user_link_process(state, process, &error) || user_excuse(state, &error));
}

static bool take_mapping(struct user_state *state, const struct sideband_report *report)
{
    struct process *process = process_find(state, report->pid);
    if (!process && !(is_open(state) && is_in_scope(state, report->pid)))
        return true;
    if (!process && !(process = process_add(state, report->pid, true)))
        return false;
    return process_add_region(state, process, &report->region) && catch_up(state, process);
}

static bool take_fork(struct user_state *state, const struct sideband_report *report)
{
    struct process *earlier = process_find(state, report->pid);
    if (earlier && earlier->has_exited)
        process_remove(state, earlier);
    const struct process *parent = process_find(state, report->parent);
    if (!parent || !parent->is_in_scope || !is_open(state) || report->pid == 0)
        return true;
    struct process *child = process_add(state, report->pid, true);
    bool ok = child != NULL;
    VECTOR_EACH(use, &parent->uses)
        ok = ok && (!use->is_mapped || process_add_use(child, use->module));
    return ok && catch_up(state, child);
}

/*
 * After an exec the process keeps its uprobe links, in case it maps the same files again. It may
 * have moved to another cgroup before the exec, so its place in the scope is checked again.
 */
static void take_exec(struct user_state *state, struct process *process)
{
    process->held_path = NULL;
    process->has_exited = false;
    if (state->context->scope->cgroup)
        process->is_in_scope = is_in_scope(state, process->pid);
    VECTOR_EACH(use, &process->uses)
        use->is_mapped = false;
}

static void take_gap(struct user_state *state)
{
    state->needs_scan = true;
    for (struct map_entry *at = NULL; (at = map_next(&state->processes, at));) {
        struct process *process = at->pointer;
        process->held_path = NULL;
        process->has_exited |= process_is_gone(process->pid);
    }
}

static bool take_report(struct user_state *state, const struct sideband_report *report)
{
    struct process *process = process_find(state, report->pid);
    if (report->kind == REPORT_MAP)
        return take_mapping(state, report);
    if (report->kind == REPORT_FORK)
        return take_fork(state, report);
    if (report->kind == REPORT_GAP)
        take_gap(state);
    else if (process && report->kind == REPORT_EXEC)
        take_exec(state, process);
    else if (process && report->kind == REPORT_EXIT)
        process->has_exited = true;
    return true;
}

static bool scan_again(struct user_state *state)
{
    state->needs_scan = false;
    for (struct map_entry *at = NULL; (at = map_next(&state->processes, at));) {
        struct process *process = at->pointer;
        process->is_scanned = process->held_path != NULL;
    }
    bool ok = !is_open(state) || processes_scan_scope(state);
    for (struct map_entry *at = NULL; ok && (at = map_next(&state->processes, at));)
        ok = process_scan(state, at->pointer) && catch_up(state, at->pointer);
    return ok;
}

/*
 * Forgets the processes that are gone. The sideband reports the exit of the first thread, and other
 * threads may outlive it, so kill() with no signal confirms it.
 */
static bool sweep(struct user_state *state)
{
    VECTOR(struct process *) gone = {0};
    bool ok = true;
    state->swept_at = now(state);
    for (struct map_entry *at = NULL; ok && (at = map_next(&state->processes, at));) {
        struct process *process = at->pointer;
        if (process->has_exited && process_is_gone(process->pid))
            ok = VECTOR_PUSH(&gone, process);
    }
    VECTOR_EACH(process, &gone)
        process_remove(state, *process);
    VECTOR_FREE(&gone);
    /* Until the recording starts, the capture's description may still need their names. */
    bool is_recording = __atomic_load_n(&state->machine->shared->epoch, __ATOMIC_RELAXED) != 0;
    return ok && (!is_recording || processes_release_modules(state, state->swept_at));
}

bool user_look(struct provider_context *context, struct probe_news *news, struct error *error)
{
    struct user_state *state = context->state;
    if (!state || !state->sideband)
        return true;
    bool ok = sideband_read(state->sideband, now(state), &state->batch);
    VECTOR_EACH(report, &state->batch.reports)
        ok = ok && take_report(state, report);
    if (now(state) >= state->swept_at + sweep_period)
        ok = ok && (!state->needs_scan || scan_again(state)) && sweep(state);
    VECTOR_EACH(probe, &state->news.probes)
        ok = ok && VECTOR_PUSH(&news->probes, *probe);
    VECTOR_EACH(process_probe, &state->news.process_probes)
        ok = ok && VECTOR_PUSH(&news->process_probes, *process_probe);
    state->news.probes.count = state->news.process_probes.count = 0;
    return ok || error_no_memory(error);
}
