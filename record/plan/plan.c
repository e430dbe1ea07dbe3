#include "dlang/compile.h"
#include "record/plan/resolve.h"
#include "record/plan/run_time.h"
#include "record/plan/shadows.h"
#include "record/plan/stopwatches.h"
#include "record/plan/thread_names.h"

static const struct {
    const char *name;
    enum extra extra;
} extras[] = {
    {"stack", WITH_STACK},
    {"ustack", WITH_USER_STACK},
    {"fds", WITH_FDS},
    {"vtimestamp", WITH_VTIMESTAMP},
};

static bool add_extra(struct plan *plan, const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(extras); i++) {
        if (strcmp(extras[i].name, name) == 0) {
            plan->with |= extras[i].extra;
            return true;
        }
    }
    error_begin(error, 0, "--with has no fact named '%s'", name);
    return error_hint(error, "the facts are stack, ustack, fds and vtimestamp");
}

static bool is_harmless(void *context, const struct d_node *node)
{
    const struct d_builtin *builtin = d_node_builtin(node);
    if (!builtin || !(builtin->traits & D_ALTERS_SYSTEM))
        return true;
    d_error_begin(context, node->where, NULL, "%s() would alter the traced system", builtin->name);
    return error_hint(context, "a recording only observes, with or without -w: remove the call");
}

static bool check_harmless(const struct d_program *program, struct error *error)
{
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        if ((clause->predicate && !d_node_walk(clause->predicate, is_harmless, error)) ||
            !d_node_walk(clause->body, is_harmless, error))
            return false;
    }
    return true;
}

static bool start(struct plan *plan, const struct plan_options *options, struct error *error)
{
    for (size_t i = 0; i < options->with.count; i++) {
        if (!add_extra(plan, options->with.items[i], error))
            return false;
    }
    if (plan->program->options.values[D_OPTION_ALLFDS])
        plan->with |= WITH_FDS;
    for (int storage = 0; storage < D_STORAGE_COUNT; storage++) {
        plan->shadows[storage] = arena_array(
            &plan->arena, plan->program->variable_counts[storage] + 1, sizeof(struct shadow));
        if (!plan->shadows[storage])
            return error_no_memory(error);
    }
    plan->slicer = slicer_open(plan->program, error);
    plan->terms = plan->slicer ? slicer_terms(plan->slicer) : NULL;
    return plan->slicer && check_harmless(plan->program, error);
}

static bool plan_matches(struct plan *plan, struct error *error)
{
    const struct probe_list *probes = &plan->selection->probes;
    bool ok = resolve_demands(plan, probes, error) && stopwatches_assign(plan, error);
    for (size_t i = 0; ok && i < probes->count; i++)
        ok = plan_probe(plan, probes->items[i], error);
    return ok && plan_samples(plan, error);
}

struct plan *plan_open(const struct d_program *program, struct registry *registry,
                       const struct selection *selection, const struct plan_options *options,
                       struct error *error)
{
    struct plan *plan = malloc(sizeof *plan);
    if (!plan) {
        error_begin_no_memory(error);
        return NULL;
    }
    *plan = (struct plan){.program = program,
                          .registry = registry,
                          .selection = selection,
                          .notes = options->notes,
                          .shadows_fd = -1,
                          .run_times_fd = -1};
    if (start(plan, options, error) && plan_matches(plan, error))
        return plan;
    plan_close(plan);
    return NULL;
}

void plan_close(struct plan *plan)
{
    if (!plan)
        return;
    thread_names_close(plan);
    VECTOR_FREE(&plan->enablings);
    VECTOR_FREE(&plan->first_savings);
    map_free(&plan->counted);
    map_free(&plan->noted);
    slicer_close(plan->slicer);
    arena_free(&plan->arena);
    free(plan);
}

struct enabling *const *plan_enablings(const struct plan *plan, size_t *count)
{
    *count = plan->enablings.count;
    return plan->enablings.items;
}

/* A late probe may be the first to need one of the plan's maps, so those are prepared again. */
bool plan_add_probe(struct plan *plan, const struct probe *probe, struct error *error)
{
    return plan_probe(plan, probe, error) &&
           (!plan->machine || plan_prepare(plan, plan->machine, error));
}

bool plan_prepare(struct plan *plan, struct machine *machine, struct error *error)
{
    plan->machine = machine;
    machine->string_size = (uint64_t)plan->program->options.values[D_OPTION_STRSIZE];
    machine->reads_arguments = d_program_reads(plan->program, D_VAR_PSARGS);
    machine->reads_cwd = d_program_reads(plan->program, D_VAR_CWD);
    if (!thread_names_prepare(plan, error))
        return false;
    if (plan->has_mapped_shadows && plan->shadows_fd < 0 && !shadows_prepare(plan, machine, error))
        return false;
    return !plan->has_vtimestamp || plan->run_times_fd >= 0 ||
           run_time_prepare(machine, &plan->run_times_fd, error);
}

bool plan_follows_switches(const struct plan *plan)
{
    return plan->has_vtimestamp;
}

static bool list_argument_types(const struct plan *plan, struct interner *types)
{
    VECTOR_EACH(enabling, &plan->enablings) {
        const struct probe *probe = (*enabling)->probe;
        for (uint32_t i = 0; i < probe->argument_count; i++) {
            const char *type = probe->arguments[i].type;
            if (interner_add(types, type, strlen(type)) == INTERNER_NONE)
                return false;
        }
    }
    return true;
}

static bool describe_types(struct plan *plan, struct capture_info *info, struct error *error)
{
    struct interner types = {0};
    struct buffer btf = {0};
    const char **names = NULL;
    if (list_argument_types(plan, &types))
        names = arena_array(&plan->arena, types.entries.count + 1, sizeof *names);
    for (size_t i = 0; names && i < types.entries.count; i++)
        names[i] = types.entries.items[i].bytes;
    /* The cast is safe: exporting only adds to the compiler's own tables of types. */
    bool ok = (names || error_no_memory(error)) &&
              d_program_export_types((struct d_program *)plan->program,
                                     (struct d_strings){names, types.entries.count}, &btf, error);
    if (ok && btf.size > 0) {
        info->types = arena_copy(&plan->arena, btf.data, btf.size);
        info->types_size = btf.size;
        ok = info->types || error_no_memory(error);
    }
    buffer_free(&btf);
    interner_free(&types);
    return ok;
}

bool plan_describe(struct plan *plan, struct capture_info *info, struct error *error)
{
    const struct d_program *program = plan->program;
    struct capture_variable *variables =
        arena_array(&plan->arena, program->kernel_symbol_count + 1, sizeof *variables);
    if (!variables)
        return error_no_memory(error);
    for (uint32_t i = 0; i < program->kernel_symbol_count; i++)
        variables[i] = (struct capture_variable){program->kernel_symbols[i].name,
                                                 program->kernel_symbols[i].address};
    info->variables = variables;
    info->variable_count = program->kernel_symbol_count;
    return describe_types(plan, info, error);
}
