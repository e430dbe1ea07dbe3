/* From descriptions to requests, and from requests to the probes of each process. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/probe_names.h"
#include "record/bpf/facts.h"
#include "record/providers/user/state.h"

#define DIGITS "0123456789"

enum {
    PROVIDER_SIZE = 256,
    MOST_PID_DIGITS = 7,
    MOST_DIGITS_IN_NAME = 2, /* that may end a provider's own name, as in sqlite3 */
};

struct offering {
    struct user_state *state;
    const struct process *process;
    const struct module *module;
    size_t refused;
    const char *refused_function, *refused_name; /* of the first refused probe */
};

/* The probe may outlive its module, so it has its own copy of the function's name. */
bool user_name_probe(struct user_state *state, const struct spot *spot, uint32_t pid,
                     struct arena *arena, struct probe *probe)
{
    *probe = (struct probe){
        .id = state->probe_count++,
        .provider = arena_printf(arena, "%s%u", spot->provider, pid),
        .module = spot->module->name,
        .function = arena_string(arena, spot->function),
        .name = spot->name,
        .arguments = spot->arguments,
        .argument_count = spot->argument_count,
        .facts = state->facts,
        .fact_count = spot->argument_count,
        .key = pid,
        .data = spot,
    };
    state->late_count += state->machine != NULL;
    return probe->provider && probe->function;
}

bool user_has_room(struct user_state *state)
{
    if (state->late_count < MOST_LATE_PROBES)
        return true;
    if (!atomic_exchange(&state->has_noted_limit, true))
        note(state->context->notes,
             "%d probes have appeared since the start, which is the limit; %s", MOST_LATE_PROBES,
             state->is_particular || state->has_open_functions
                 ? "further processes and libraries are not traced"
                 : "for further processes, the provider's name ends in 0, not in their pid");
    return false;
}

static bool covers(const struct user_state *state, const struct request *request,
                   const struct process *process, const char *provider)
{
    const struct scope_options *scope = state->context->scope;
    bool may_roam = request->is_static || scope->is_tree || scope->cgroup;
    if (!request->is_named && !(process->is_in_scope && (may_roam || process->is_target)))
        return false;
    char name[PROVIDER_SIZE];
    snprintf(name, sizeof name, "%s%u", provider, process->pid);
    return glob_matches(request->pattern.provider, name);
}

bool user_wants_functions(const struct user_state *state, const struct process *process)
{
    VECTOR_EACH(request, &state->requests)
        if (!request->is_static && covers(state, request, process, "pid"))
            return true;
    return false;
}

static bool is_requested(const struct user_state *state, const struct probe *probe)
{
    VECTOR_EACH(request, &state->requests)
        if (probe_matches(probe, &request->pattern))
            return true;
    return false;
}

static bool offer_spot(struct user_state *state, const struct spot *spot, uint32_t pid)
{
    struct provider_context *context = state->context;
    struct probe probe;
    struct error ignored;
    if (!user_name_probe(state, spot, pid, context->arena, &probe) ||
        !provider_offer(context, &probe, &ignored))
        return false;
    const struct probe *kept = context->probes.items[context->probes.count - 1];
    return !state->machine || !is_requested(state, kept) || VECTOR_PUSH(&state->news.probes, kept);
}

/*
 * Sets `is_new` unless this probe was seen before, since several requests may match it. False when
 * memory runs out.
 */
static bool meet(const struct offering *offering, const char *function, const char *name,
                 bool *is_new)
{
    struct interner *offered = &offering->state->offered;
    struct buffer key = {0};
    buffer_printf(&key, "%u %p %s %s", offering->process->serial, (const void *)offering->module,
                  name, function);
    size_t known = offered->entries.count;
    uint32_t number = key.failed ? INTERNER_NONE : interner_add(offered, key.data, key.size);
    buffer_free(&key);
    *is_new = number >= known;
    return number != INTERNER_NONE;
}

static bool offer_function(void *context, const struct spot *spot)
{
    const struct offering *offering = context;
    bool is_new;
    return meet(offering, spot->function, spot->name, &is_new) &&
           (!is_new || offer_spot(offering->state, spot, offering->process->pid));
}

/* The capture's description is written at the start, so later refusals cannot be named in it. */
static bool refuse_function(void *context, const char *function, const char *name)
{
    struct offering *offering = context;
    struct provider_context *provider = offering->state->context;
    if (offering->refused++ == 0) {
        offering->refused_function = function;
        offering->refused_name = name;
    }
    bool is_new = false;
    if (!offering->state->machine && !meet(offering, function, name, &is_new))
        return false;
    return !is_new ||
           provider_publish_name(provider,
                                 &(struct probe_pattern){
                                     arena_printf(provider->arena, "pid%u", offering->process->pid),
                                     offering->module->name, function, name});
}

static bool offer_functions(struct user_state *state, const struct request *request,
                            const struct process *process, struct module *module)
{
    struct offering offering = {state, process, .module = module};
    struct function_search search = {&request->pattern, offer_function, refuse_function, &offering};
    if (!covers(state, request, process, "pid") || !user_has_room(state))
        return true;
    bool ok = module_search_functions(module, &search);
    /*
     * Refusals are noted once for each module unless the request is exact, because the search for a
     * spelling hint repeats the request with a wider pattern.
     */
    bool is_exact = glob_is_literal(request->pattern.function) && *request->pattern.name;
    if (offering.refused > 0 && (is_exact || !module->has_noted_refusal))
        note(state->context->notes,
             "left out %zu probe%s of %s that cannot be placed safely: %.200s:%s%s",
             offering.refused, offering.refused == 1 ? "" : "s", module->name,
             offering.refused_function, offering.refused_name, offering.refused == 1 ? "" : " ...");
    module->has_noted_refusal |= offering.refused > 0;
    return ok;
}

/*
 * Whether the request may match a USDT probe of the module. It needs none of the module's symbols.
 */
static bool may_match(const struct user_state *state, const struct request *request,
                      const struct process *process, const struct module *module)
{
    VECTOR_EACH(note, &module->notes)
        if (glob_matches(request->pattern.name, note->name) &&
            covers(state, request, process, note->provider))
            return true;
    return false;
}

/*
 * If the request matches any USDT probe of the module, offers them all, so that the capture can
 * also name those that were not recorded.
 */
static bool offer_usdt(struct user_state *state, const struct request *request,
                       const struct process *process, struct use *use)
{
    struct module *module = use->module;
    bool gets_process_probes = state->machine && !state->is_particular && module->is_offered;
    if (use->has_usdt || gets_process_probes || !may_match(state, request, process, module) ||
        !user_has_room(state))
        return true;
    use->has_usdt = module->is_offered = true;
    bool ok = module_load_usdt(module);
    VECTOR_EACH(spot, &module->usdt_spots)
        ok = ok && offer_spot(state, spot, process->pid);
    return ok;
}

bool user_apply_requests(struct user_state *state, struct process *process)
{
    VECTOR_EACH(use, &process->uses) {
        for (; use->requests < state->requests.count; use->requests++) {
            const struct request *request = &state->requests.items[use->requests];
            if (probe_module_matches(request->pattern.module, "pid0", use->module->name) &&
                !(request->is_static ? offer_usdt(state, request, process, use)
                                     : offer_functions(state, request, process, use->module)))
                return false;
        }
    }
    return true;
}

static bool apply_to(struct user_state *state, uint32_t pid)
{
    struct process *process =
        process_add(state, pid, scope_options_include(state->context->scope, (pid_t)pid));
    return process && process_scan(state, process) && user_apply_requests(state, process);
}

static const char *final_digits(const char *text)
{
    const char *at = text + strlen(text);
    while (at > text && strchr(DIGITS, at[-1]))
        at--;
    return at;
}

/* 0 if there is no such process. */
static uint32_t living_pid(const char *digits)
{
    pid_t pid = strlen(digits) > MOST_PID_DIGITS ? 0 : (pid_t)strtol(digits, NULL, 10);
    return pid > 0 && (kill(pid, 0) == 0 || errno == EPERM) ? (uint32_t)pid : 0;
}

static bool check_process(const char *digits, struct error *error)
{
    uint32_t pid = living_pid(digits);
    if (pid == 0)
        return error_set(error, "there is no process %.20s", digits);
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/maps", pid);
    FILE *maps = fopen(path, "re");
    if (maps)
        return fclose(maps) == 0;
    error_begin(error, errno, "cannot see which files process %u maps", pid);
    return error_hint(error, "that takes its owner, root, or CAP_SYS_PTRACE");
}

/*
 * Applies a request whose provider ends in a pid. A USDT provider's own name may end in digits too,
 * so the first few digits are also tried as part of the name.
 */
static bool apply_to_named(struct user_state *state, const struct request *request,
                           struct error *error)
{
    const char *digits = final_digits(request->pattern.provider);
    if (!request->is_static && !check_process(digits, error))
        return false;
    for (size_t i = 0; digits[i] && i <= (request->is_static ? MOST_DIGITS_IN_NAME : 0); i++) {
        uint32_t pid = living_pid(digits + i);
        if (pid == 0)
            continue;
        if (!apply_to(state, pid))
            return error_no_memory(error);
        if (process_find(state, pid)->is_target)
            break;
    }
    return true;
}

static bool is_ours(const struct probe_pattern *pattern)
{
    static const char *const analyzer_names[] = {"BEGIN", "END", "ERROR"};
    if (glob_is_literal(pattern->provider))
        return probe_is_in_process(pattern->provider);
    if (*pattern->provider)
        return true;
    for (size_t i = 0; i < COUNT_OF(analyzer_names); i++)
        if (strcmp(pattern->name, analyzer_names[i]) == 0)
            return false;
    return strncmp(pattern->name, "tick-", strlen("tick-")) != 0 &&
           (*pattern->module || *pattern->function || *pattern->name);
}

static bool is_known(const struct user_state *state, const struct probe_pattern *pattern)
{
    VECTOR_EACH(request, &state->requests) {
        const struct probe_pattern *known = &request->pattern;
        if (strcmp(known->provider, pattern->provider) == 0 &&
            strcmp(known->module, pattern->module) == 0 &&
            strcmp(known->function, pattern->function) == 0 &&
            strcmp(known->name, pattern->name) == 0)
            return true;
    }
    return false;
}

static bool add_request(struct user_state *state, const struct probe_pattern *pattern)
{
    struct arena *arena = state->context->arena;
    const char *provider = pattern->provider;
    struct request request = {
        .pattern = {arena_string(arena, provider), arena_string(arena, pattern->module),
                    arena_string(arena, pattern->function), arena_string(arena, pattern->name)},
        .is_static = strncmp(provider, "pid", 3) != 0 || !strchr(DIGITS "*?[", provider[3]),
        .is_named = probe_is_in_process(provider),
    };
    if (!request.is_named)
        *(request.is_static ? &state->has_open_usdt : &state->has_open_functions) = true;
    state->is_particular |=
        request.is_static && strpbrk(provider, DIGITS "?[") && strcmp(provider, "*[0-9]") != 0;
    return request.pattern.provider && request.pattern.module && request.pattern.function &&
           request.pattern.name && VECTOR_PUSH(&state->requests, request) &&
           ((request.is_static && !glob_is_literal(provider)) ||
            provider_publish_request(state->context, &request.pattern));
}

static struct user_state *open_state(struct provider_context *context)
{
    static const char *const names[USDT_MAX_ARGUMENTS] = {"arg0", "arg1", "arg2",  "arg3",
                                                          "arg4", "arg5", "arg6",  "arg7",
                                                          "arg8", "arg9", "arg10", "arg11"};
    struct user_state *state = ARENA_NEW(context->arena, struct user_state);
    if (!state)
        return NULL;
    state->context = context;
    pthread_mutex_init(&state->process_probes_lock, NULL);
    for (uint32_t i = 0; i < USDT_MAX_ARGUMENTS; i++)
        state->facts[i] = fact_of_slot(names[i], i);
    return state;
}

bool user_offer(struct provider_context *context, const struct probe_pattern *pattern,
                struct error *error)
{
    if (!is_ours(pattern))
        return true;
    if (!context->state && !(context->state = open_state(context)))
        return error_no_memory(error);
    struct user_state *state = context->state;
    if (is_known(state, pattern))
        return true;
    if (!add_request(state, pattern))
        return error_no_memory(error);
    const struct request *request = &state->requests.items[state->requests.count - 1];
    if (request->is_named)
        return apply_to_named(state, request, error);
    return processes_scan_scope(state) || error_no_memory(error);
}
