/* The facts that can be derived: vtimestamp, fds[] at a call's return, and stacks at on-cpu. */
#include <string.h>

#include "analyze/binding.h"
#include "analyze/engine/share.h"
#include "analyze/replay/catalog.h"
#include "analyze/replay/traits.h"
#include "base/glob.h"

/* What these calls may change in their descriptor, so that the entry says nothing of the return. */
static const struct {
    const char *call, *member;
} changes[] = {
    {"*", "fi_offset"},      {"close*", "*"},          {"dup[23]", "*"},
    {"exec*", "*"},          {"fcntl*", "fi_oflags"},  {"ioctl", "fi_oflags"},
    {"connect", "fi_local"}, {"connect", "fi_remote"}, {"connect", "fi_peerpid"},
    {"bind", "fi_local"},    {"listen", "fi_local"},   {"listen", "fi_peerpid"},
    {"sendto", "fi_local"},  {"send*msg", "fi_local"},
};

struct amendment {
    struct derivations *derivations;
    const struct d_program *program;
    const struct capture_probe *on_cpu, *off_cpu; /* or NULL */

    const struct capture_probe *probe; /* in hand, with what has been added so far */
};

static struct derived_probe *amendable(struct amendment *amendment)
{
    struct derivations *derivations = amendment->derivations;
    const struct capture_probe *probe = amendment->probe;
    if (probe->index < derivations->probes.count && derivations->probes.items[probe->index])
        return derivations->probes.items[probe->index];
    struct derived_probe *derived = derivations_add(derivations, probe);
    bool ok = derived && VECTOR_PUSH(&derived->sources, probe);
    for (uint32_t i = 0; ok && i < probe->field_count; i++)
        ok = derived_add_field(derived, probe->fields[i],
                               (struct supply){SUPPLY_SOURCE, probe->fields[i].name});
    if (ok)
        amendment->probe = &derived->probe;
    return ok ? derived : NULL;
}

static bool amend(struct amendment *amendment, enum derived_fact fact, struct capture_field field,
                  struct supply supply, const struct capture_probe *source)
{
    if (capture_find_field(amendment->probe, field.name, field.kind) != CAPTURE_NO_FIELD)
        return true;
    struct derived_probe *derived = amendable(amendment);
    if (!derived || !(field.name = arena_string(&amendment->derivations->arena, field.name)))
        return false;
    amendment->derivations->facts |= fact;
    derived->probe.attach_time = MAX_OF(derived->probe.attach_time, source->attach_time);
    if (supply.kind == SUPPLY_KEPT)
        derived->earlier = source;
    struct map *sources = &amendment->derivations->sources;
    return map_insert(sources, source->index) &&
           (fact != DERIVED_RUN_TIME || map_insert(sources, amendment->off_cpu->index)) &&
           derived_add_field(derived, field, supply);
}

static bool add_run_time(struct amendment *amendment)
{
    return !source_covers(amendment->on_cpu, amendment->probe) ||
           !source_covers(amendment->off_cpu, amendment->probe) ||
           amend(amendment, DERIVED_RUN_TIME, (struct capture_field){.name = FIELD_NAME_VTIMESTAMP},
                 (struct supply){.kind = SUPPLY_RUN_TIME}, amendment->on_cpu);
}

/* Gives the probe a field of an earlier event, under `name`. */
static bool add_kept(struct amendment *amendment, enum derived_fact fact,
                     const struct capture_probe *earlier, uint32_t index, const char *name)
{
    struct capture_field field = earlier->fields[index];
    struct supply supply = {SUPPLY_KEPT, field.name};
    field.name = name;
    return amend(amendment, fact, field, supply, earlier);
}

static bool add_stack(struct amendment *amendment, const char *name)
{
    const struct capture_probe *off_cpu = amendment->off_cpu;
    if (!amendment->on_cpu || amendment->on_cpu->index != amendment->probe->index ||
        !source_covers(off_cpu, amendment->probe))
        return true;
    uint32_t field = capture_find_field(off_cpu, name, FIELD_STACK);
    return field == CAPTURE_NO_FIELD || add_kept(amendment, DERIVED_STACKS, off_cpu, field, name);
}

/* Limits its stack as the node does. The first field of that name stays as it was recorded. */
static bool add_limited_stack(void *context, const struct d_node *node)
{
    struct amendment *amendment = context;
    const struct d_builtin *builtin = node->kind == D_NODE_CALL ? d_node_builtin(node) : NULL;
    if (!builtin || !derivations_exist(amendment->derivations) ||
        !(builtin->needs & (D_NEEDS_STACK | D_NEEDS_USER_STACK)))
        return true;
    const char *name = builtin->needs & D_NEEDS_STACK ? FIELD_NAME_STACK : FIELD_NAME_USER_STACK;
    struct derived_probe *derived = amendment->derivations->probes.items[amendment->probe->index];
    uint32_t first =
        derived ? capture_find_field(&derived->probe, name, FIELD_STACK) : CAPTURE_NO_FIELD;
    if (first == CAPTURE_NO_FIELD || derived->supplies.items[first].kind != SUPPLY_KEPT)
        return true;
    struct capture_field field = derived->fields.items[first];
    field.limit = (uint32_t)engine_most_frames(amendment->program, node);
    VECTOR_EACH(known, &derived->fields)
        if (known->name == field.name && known->limit == field.limit)
            return true;
    return derived_add_field(derived, field, derived->supplies.items[first]);
}

static bool may_change(const char *call, const char *member)
{
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (glob_matches(changes[i].call, call) && glob_matches(changes[i].member, member))
            return true;
    return false;
}

/* At a return, fds[arg0] is the descriptor that the call made, which its entry cannot know. */
static bool is_of_result(const struct d_node *node)
{
    const struct d_node *descriptor = node->children[0];
    while (descriptor->kind == D_NODE_CONVERT)
        descriptor = descriptor->children[0];
    return descriptor->kind == D_NODE_ARGUMENT;
}

static uint32_t count_files(const struct capture_probe *probe)
{
    uint32_t count = 0;
    while (capture_find_field(probe, capture_file_field_name(count, NULL).text, FIELD_INTEGER) !=
           CAPTURE_NO_FIELD)
        count++;
    return count;
}

static bool add_file_member(void *context, const struct d_node *node)
{
    struct amendment *amendment = context;
    if (node->kind != D_NODE_FILE_FACT || is_of_result(node) ||
        may_change(amendment->probe->function, node->text))
        return true;
    const struct capture_reader *reader = amendment->derivations->reader;
    const struct capture_probe *entry = binding_entry_of(reader, amendment->probe);
    struct file_binding files[BINDING_MAX_FILES];
    uint32_t count = source_covers(entry, amendment->probe) ? binding_files(entry, node, files) : 0;
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        uint32_t file = count_files(capture_reader_probe(reader, amendment->probe->index)) + i;
        ok = add_kept(amendment, DERIVED_FILES, entry, files[i].descriptor,
                      capture_file_field_name(file, NULL).text) &&
             add_kept(amendment, DERIVED_FILES, entry, files[i].member,
                      capture_file_field_name(file, node->text).text);
    }
    return ok;
}

static bool serve_clause(struct amendment *amendment, const struct d_clause *clause)
{
    bool is_return = capture_probe_is(amendment->probe, PROBE_IS_SYSTEM_CALL | PROBE_IS_RETURN);
    return (!(clause->needs & D_NEEDS_VTIMESTAMP) || add_run_time(amendment)) &&
           (!(clause->needs & D_NEEDS_STACK) || add_stack(amendment, FIELD_NAME_STACK)) &&
           (!(clause->needs & D_NEEDS_USER_STACK) || add_stack(amendment, FIELD_NAME_USER_STACK)) &&
           replay_walk_clause(clause, add_limited_stack, amendment) &&
           (!is_return || replay_walk_clause(clause, add_file_member, amendment));
}

static bool is_not_of_files(void *context, const struct d_node *node)
{
    (void)context;
    return node->kind != D_NODE_FILE_FACT;
}

static bool reads_derivable(const struct d_clause *clause)
{
    return (clause->needs & (D_NEEDS_VTIMESTAMP | D_NEEDS_STACK | D_NEEDS_USER_STACK)) ||
           !replay_walk_clause(clause, is_not_of_files, NULL);
}

bool derive_facts(struct catalog *catalog, const struct d_program *program, struct error *error)
{
    struct derivations *derivations = &catalog->derivations;
    if (!catalog->reader || !capture_reader_status(catalog->reader)->is_seekable ||
        catalog->info->lacks)
        return true;
    struct amendment amendment = {derivations, program,
                                  derivations_find(derivations, "sched", "", "on-cpu"),
                                  .off_cpu = derivations_find(derivations, "sched", "", "off-cpu")};
    for (uint32_t i = 0; i < program->clause_count; i++) {
        const struct d_clause *clause = &program->clauses[i];
        uint32_t count = reads_derivable(clause) ? catalog_probe_count(catalog) : 0;
        for (uint32_t index = 0; index < count; index++) {
            amendment.probe = catalog_probe(catalog, index);
            if (catalog_clause_matches(clause, amendment.probe) &&
                !serve_clause(&amendment, clause))
                return error_no_memory(error);
        }
    }
    return true;
}
