/*
 * Finds where a program holds redacted data against a value that redaction did not change, however
 * that value was computed. Each expression has a set of origins. A variable has those of every
 * value that any clause gives it, and an array's key has those of every key that it is used with.
 */
#include "analyze/binding.h"
#include "analyze/replay/honesty.h"
#include "analyze/replay/traits.h"
#include "base/map.h"
#include "format/token.h"

enum origin {
    FROM_TOKENS = 1 << 0,  /* redacted data */
    FROM_MANGLED = 1 << 1, /* what was computed from tokens, and is no token itself */
    FROM_KEPT = 1 << 2,    /* a literal that whole tokens can equal: a token, or a kept name */
    FROM_PLAIN = 1 << 3,   /* any other text, or a constant that is not 0 */
};

struct tracker {
    const struct catalog *catalog;
    VECTOR(const struct capture_probe *) probes; /* that the clause matches, with redacted fields */
    struct map origins;                          /* by variable_place() */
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
    if (is_call(node, D_SUB_COPYINSTR) || is_call(node, D_SUB_COPYIN) ||
        is_call(node, D_SUB_COPYINTO))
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

static bool reads_redacted(const struct tracker *tracker, const struct d_node *node)
{
    uint32_t redacted = tracker->catalog->info->edits.redacted;
    if (node->kind == D_NODE_BUILTIN)
        return (redaction_of(node->builtin) & redacted) != 0;
    return reads_redacted_field(tracker, node) ||
           (is_call(node, D_SUB_COPYINSTR) && redacted & REDACTED_PATHS &&
            node->children[0]->kind != D_NODE_ARGUMENT && tracker->sees_entry_paths);
}

/* Place 0 is the variable's value, and the places after it are its keys. */
static uint64_t variable_place(const struct d_variable *variable, uint32_t place)
{
    return (uint64_t)place << 40 | (uint64_t)variable->storage << 32 | variable->index;
}

static uint32_t origins_at(const struct tracker *tracker, uint64_t place)
{
    const struct map_entry *entry = map_find(&tracker->origins, place);
    return entry ? (uint32_t)entry->number : 0;
}

/* Slashes, and so the empty text, stay as they were. */
static uint32_t origins_of_literal(const struct tracker *tracker, const char *text)
{
    if (text[strspn(text, "/")] == '\0')
        return 0;
    return token_text_can_occur(tracker->catalog->info->edits.kept, text) ? FROM_KEPT : FROM_PLAIN;
}

static uint32_t origins_of(const struct tracker *tracker, const struct d_node *node);

static uint32_t origins_of_call(const struct tracker *tracker, const struct d_node *node)
{
    if (is_call(node, D_SUB_COPYINSTR) || is_call(node, D_SUB_COPYIN) ||
        is_call(node, D_SUB_ALLOCA))
        return 0;
    uint32_t origins = 0;
    for (uint32_t i = 0; i < node->child_count; i++) {
        uint32_t operand = origins_of(tracker, node->children[i]);
        bool is_text = node->children[i]->type->kind == D_TYPE_STRING;
        origins |= is_text ? operand : operand & ~(uint32_t)FROM_PLAIN;
    }
    if (is_call(node, D_SUB_BASENAME) || is_call(node, D_SUB_DIRNAME) ||
        is_call(node, D_SUB_CLEANPATH))
        return origins;
    bool makes_text = node->type->kind == D_TYPE_STRING && !(origins & FROM_TOKENS);
    if (origins & FROM_KEPT || makes_text)
        origins |= FROM_PLAIN;
    return origins & FROM_TOKENS && !is_call(node, D_SUB_STRJOIN) ? origins | FROM_MANGLED
                                                                  : origins;
}

static uint32_t origins_of(const struct tracker *tracker, const struct d_node *node)
{
    if (node->kind == D_NODE_INTEGER)
        return node->integer != 0 ? FROM_PLAIN : 0;
    if (node->kind == D_NODE_STRING)
        return origins_of_literal(tracker, node->text);
    if (node->kind == D_NODE_VARIABLE)
        return origins_at(tracker, variable_place(node->variable, 0));
    if (reads_redacted(tracker, node))
        return FROM_TOKENS;
    if (node->kind == D_NODE_BUILTIN || node->kind == D_NODE_FACT || node->kind == D_NODE_FILE_FACT)
        return node->type->kind == D_TYPE_STRING ? FROM_PLAIN : 0;
    if (node->kind == D_NODE_CALL)
        return origins_of_call(tracker, node);
    if (is_comparison(node) || node->kind == D_NODE_LOGICAL)
        return 0;
    /* An index or an offset only says where the value is. */
    bool has_offset = node->kind == D_NODE_ELEMENT ||
                      (node->kind == D_NODE_BINARY && node->type->kind == D_TYPE_POINTER);
    uint32_t origins = 0;
    for (uint32_t i = node->kind == D_NODE_CHOICE; i < (has_offset ? 1 : node->child_count); i++)
        origins |= origins_of(tracker, node->children[i]);
    return origins;
}

static void add_origins(struct tracker *tracker, uint64_t place, uint32_t origins)
{
    if ((origins & ~origins_at(tracker, place)) == 0)
        return;
    struct map_entry *entry = map_insert(&tracker->origins, place);
    if (entry)
        entry->number |= origins;
    tracker->has_grown = true;
    tracker->out_of_memory |= !entry;
}

/* A store through a pointer counts as one to the variable that holds the pointer. */
static void store(struct tracker *tracker, const struct d_node *place, uint32_t origins)
{
    while (place->kind != D_NODE_VARIABLE && place->child_count > 0)
        place = place->children[0];
    if (place->kind == D_NODE_VARIABLE)
        add_origins(tracker, variable_place(place->variable, 0), origins);
}

static bool spread(void *context, const struct d_node *node)
{
    struct tracker *tracker = context;
    if (node->kind == D_NODE_ASSIGN || node->kind == D_NODE_UPDATE)
        store(tracker, node->children[0], origins_of(tracker, node->children[1]));
    else if (is_call(node, D_SUB_BCOPY))
        store(tracker, node->children[1], origins_of(tracker, node->children[0]));
    else if (is_call(node, D_SUB_COPYINTO) && reads_redacted(tracker, node))
        store(tracker, node->children[2], FROM_TOKENS);
    for (uint32_t i = 0; node->kind == D_NODE_VARIABLE && i < node->child_count; i++)
        add_origins(tracker, variable_place(node->variable, 1 + i),
                    origins_of(tracker, node->children[i]));
    return !tracker->out_of_memory;
}

/* Only a test of whole tokens for equality can use what was kept. */
static bool clash(uint32_t data, uint32_t other, bool is_equality)
{
    bool can_use_kept = is_equality && !(data & FROM_MANGLED);
    return data & FROM_TOKENS && other & (can_use_kept ? FROM_PLAIN : FROM_PLAIN | FROM_KEPT);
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
    for (uint32_t i = 0; node->kind == D_NODE_VARIABLE && i < node->child_count; i++)
        if (clash(origins_of(tracker, node->children[i]),
                  origins_at(tracker, variable_place(node->variable, 1 + i)), true))
            tracker->offence = node;
    if (is_comparison(node) || is_search(node)) {
        uint32_t left = origins_of(tracker, node->children[0]);
        uint32_t right = origins_of(tracker, node->children[1]);
        bool is_equality = is_comparison(node) && node->operation <= D_OP_NOT_EQUAL;
        if (clash(left, right, is_equality) || clash(right, left, is_equality))
            tracker->offence = node;
    }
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
    bool ok = true;
    while (ok && tracker.has_grown) {
        tracker.has_grown = false;
        ok = walk_program(&tracker, honesty->program, spread);
    }
    ok = ok && walk_program(&tracker, honesty->program, inspect);
    VECTOR_FREE(&tracker.probes);
    map_free(&tracker.origins);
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
