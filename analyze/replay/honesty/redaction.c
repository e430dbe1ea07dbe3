/*
 * Finds where a program holds redacted data against a literal. An expression is redacted if it
 * reads redacted data, or a variable that any clause sets from such an expression. A literal may
 * get there through a variable too, or meet the data as a key of an associative array.
 */
#include "analyze/binding.h"
#include "analyze/replay/honesty.h"
#include "analyze/replay/traits.h"
#include "base/map.h"
#include "format/token.h"

struct tracker {
    const struct catalog *catalog;
    VECTOR(const struct capture_probe *) probes; /* that the clause matches, with redacted fields */
    struct map variables;                        /* by address: those that may be redacted */
    struct map literals;                         /* the same: those that are given a lost string */
    struct map literal_keys;                     /* the same: a bit for each key that is one */
    bool sees_entry_paths; /* the clause matches a probe that has DERIVATION_ENTRY_PATHS */
    bool has_grown, out_of_memory;
    const struct d_node *offence;
};

/* The enum capture_redaction that takes the variable away, or 0. */
static uint32_t redaction_of(enum d_builtin_variable variable)
{
    static const uint32_t by_secret[] = {
        [SECRET_COMMAND] = REDACTED_COMMANDS,
        [SECRET_PATH] = REDACTED_PATHS,
        [SECRET_KERNEL_ADDRESS] = REDACTED_KERNEL_ADDRESSES,
    };
    const struct thread_member *member = d_builtin_variables[variable].member;
    if (member)
        return by_secret[member->secret];
    return variable == D_VAR_HOSTNAME ? REDACTED_HOST : 0;
}

static bool is_call(const struct d_node *node, enum d_subroutine subroutine)
{
    return node->kind == D_NODE_CALL && node->subroutine == subroutine;
}

static bool is_redacted_field(const struct capture_probe *probe, uint32_t field)
{
    return probe->fields[field].flags & FIELD_IS_REDACTED;
}

static bool has_redacted_memory(const struct capture_probe *probe, enum capture_field_kind kind)
{
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (probe->fields[i].kind == kind && is_redacted_field(probe, i))
            return true;
    return false;
}

static bool has_redacted_member(const struct capture_probe *probe, const struct d_node *node)
{
    struct file_binding files[BINDING_MAX_FILES];
    uint32_t count = binding_files(probe, node, files);
    for (uint32_t i = 0; i < count; i++)
        if (is_redacted_field(probe, files[i].member))
            return true;
    return false;
}

static bool is_redacted_at(const struct capture_probe *probe, const struct d_node *node)
{
    if (node->kind == D_NODE_LOAD)
        return has_redacted_memory(probe, FIELD_KERNEL_MEMORY);
    if (is_call(node, D_SUB_COPYINSTR) || is_call(node, D_SUB_COPYIN))
        return has_redacted_memory(probe, FIELD_USER_MEMORY);
    struct binding binding = binding_of(probe, node);
    if (binding.kind == BINDING_BY_DESCRIPTOR)
        return has_redacted_member(probe, node);
    return binding.kind == BINDING_FIELD && is_redacted_field(probe, binding.field);
}

static bool reads_redacted_field(const struct tracker *tracker, const struct d_node *node)
{
    VECTOR_EACH(probe, &tracker->probes)
        if (is_redacted_at(*probe, node))
            return true;
    return false;
}

static bool is_comparison(const struct d_node *node)
{
    return node->kind == D_NODE_BINARY && node->operation >= D_OP_EQUAL &&
           node->operation <= D_OP_GREATER_EQUAL;
}

static bool is_redacted(const struct tracker *tracker, const struct d_node *node)
{
    uint32_t redacted = tracker->catalog->info->edits.redacted;
    if (node->kind == D_NODE_BUILTIN)
        return (redaction_of(node->builtin) & redacted) != 0;
    if (node->kind == D_NODE_VARIABLE)
        return map_find(&tracker->variables, (uintptr_t)node->variable) != NULL;
    if (reads_redacted_field(tracker, node))
        return true;
    if (is_call(node, D_SUB_COPYINSTR))
        return redacted & REDACTED_PATHS && node->children[0]->kind != D_NODE_ARGUMENT &&
               tracker->sees_entry_paths;
    if (is_comparison(node) || node->kind == D_NODE_LOGICAL || node->kind == D_NODE_FILE_FACT)
        return false;
    for (uint32_t i = node->kind == D_NODE_CHOICE; i < node->child_count; i++)
        if (is_redacted(tracker, node->children[i]))
            return true;
    return false;
}

static bool spread(void *context, const struct d_node *node)
{
    struct tracker *tracker = context;
    const struct d_variable *variable = replay_assigned_variable(node);
    if (!variable || map_find(&tracker->variables, (uintptr_t)variable) ||
        !is_redacted(tracker, node->children[1]))
        return true;
    tracker->has_grown = true;
    tracker->out_of_memory |= !map_insert(&tracker->variables, (uintptr_t)variable);
    return !tracker->out_of_memory;
}

/* Empty text and zero stay what they were. A token or a kept name can be matched, if whole. */
static bool is_lost_literal(const struct tracker *tracker, const struct d_node *node, bool is_whole)
{
    if (node->kind == D_NODE_INTEGER)
        return node->integer != 0;
    return node->kind == D_NODE_STRING && node->text[0] != '\0' &&
           !(is_whole && token_text_can_occur(tracker->catalog->info->edits.kept, node->text));
}

static bool is_lost_string(const struct tracker *tracker, const struct d_node *node)
{
    return node->kind == D_NODE_STRING && is_lost_literal(tracker, node, true);
}

static bool collect_literals(void *context, const struct d_node *node)
{
    struct tracker *tracker = context;
    const struct d_variable *variable = replay_assigned_variable(node);
    if (variable && is_lost_string(tracker, node->children[1]))
        tracker->out_of_memory |= !map_insert(&tracker->literals, (uintptr_t)variable);
    for (uint32_t i = 0; node->kind == D_NODE_VARIABLE && i < MIN_OF(node->child_count, 64U); i++) {
        if (!is_lost_string(tracker, node->children[i]))
            continue;
        struct map_entry *entry = map_insert(&tracker->literal_keys, (uintptr_t)node->variable);
        if (entry)
            entry->number |= UINT64_C(1) << i;
        tracker->out_of_memory |= !entry;
    }
    return !tracker->out_of_memory;
}

/* A variable that also takes redacted data can match it, and its literal is only a default. */
static bool holds_lost_literal(const struct tracker *tracker, const struct d_node *node)
{
    return node->kind == D_NODE_VARIABLE && !is_redacted(tracker, node) &&
           map_find(&tracker->literals, (uintptr_t)node->variable);
}

static bool mixes_keys(const struct tracker *tracker, const struct d_node *node)
{
    const struct map_entry *entry = map_find(&tracker->literal_keys, (uintptr_t)node->variable);
    for (uint32_t i = 0; entry && i < MIN_OF(node->child_count, 64U); i++)
        if (entry->number >> i & 1 && is_redacted(tracker, node->children[i]))
            return true;
    return false;
}

static bool is_search(const struct d_node *node)
{
    static const enum d_subroutine searches[] = {D_SUB_STRSTR, D_SUB_INDEX,   D_SUB_RINDEX,
                                                 D_SUB_STRCHR, D_SUB_STRRCHR, D_SUB_STRTOK,
                                                 D_SUB_JSON};
    for (size_t i = 0; i < COUNT_OF(searches); i++)
        if (is_call(node, searches[i]))
            return true;
    return false;
}

static bool inspect(void *context, const struct d_node *node)
{
    struct tracker *tracker = context;
    bool is_whole = is_comparison(node);
    if (node->kind == D_NODE_VARIABLE && mixes_keys(tracker, node))
        tracker->offence = node;
    for (int side = 0; (is_whole || is_search(node)) && side < 2; side++)
        if ((is_lost_literal(tracker, node->children[side], is_whole) ||
             holds_lost_literal(tracker, node->children[side])) &&
            is_redacted(tracker, node->children[!side]))
            tracker->offence = node;
    return !tracker->offence;
}

static bool has_redacted_field(const struct capture_probe *probe)
{
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (is_redacted_field(probe, i))
            return true;
    return false;
}

static void find_probes(struct tracker *tracker, const struct d_clause *clause)
{
    tracker->probes.count = 0;
    tracker->sees_entry_paths = false;
    for (uint32_t i = 0; i < catalog_probe_count(tracker->catalog); i++) {
        const struct capture_probe *probe = catalog_probe(tracker->catalog, i);
        if (!catalog_clause_matches(clause, probe))
            continue;
        if (has_redacted_field(probe))
            tracker->out_of_memory |= !VECTOR_PUSH(&tracker->probes, probe);
        tracker->sees_entry_paths |=
            binding_of_need(probe, NEED_USER_MEMORY, NULL).derivation == DERIVATION_ENTRY_PATHS;
    }
}

static bool walk_program(struct tracker *tracker, const struct d_program *program,
                         bool (*visit)(void *context, const struct d_node *node))
{
    for (uint32_t c = 0; c < program->clause_count; c++) {
        find_probes(tracker, &program->clauses[c]);
        if (tracker->out_of_memory || !replay_walk_clause(&program->clauses[c], visit, tracker))
            return false;
    }
    return true;
}

bool honesty_check_redaction(const struct honesty *honesty, struct error *error)
{
    const struct capture_info *info = honesty->catalog->info;
    if (!info || info->edits.redacted == 0)
        return true;
    struct tracker tracker = {.catalog = honesty->catalog, .has_grown = true};
    bool ok = walk_program(&tracker, honesty->program, collect_literals);
    while (ok && tracker.has_grown) {
        tracker.has_grown = false;
        ok = walk_program(&tracker, honesty->program, spread);
    }
    ok = ok && walk_program(&tracker, honesty->program, inspect);
    VECTOR_FREE(&tracker.probes);
    map_free(&tracker.variables);
    map_free(&tracker.literals);
    map_free(&tracker.literal_keys);
    if (ok)
        return true;
    if (!tracker.offence)
        return error_no_memory(error);
    error_begin(error, 0,
                "this capture is redacted: what is compared here has become tokens, which "
                "no literal can match");
    d_error_add_excerpt(error, tracker.offence->where);
    return error_hint(error,
                      "group by it instead, or ask for a copy made with dttool redact --keep");
}
