/*
 * args[] and fds[]. The members of a standard struct are not read from memory: the recorder stores
 * each as a field named by the expression that reaches it, and a term carries that name along.
 */
#include <inttypes.h>

#include "dlang/check/terms.h"
#include "dlang/hints.h"

struct survey {
    struct d_compiler *compiler;
    struct d_argument_types *types;
};

static void survey_probe(void *state, const struct d_probe *probe)
{
    struct survey *survey = state;
    struct d_argument_types *types = survey->types;
    uint32_t count = MIN_OF(probe->argument_count, COUNT_OF(types->items));
    if (types->probe_count++ == 0 || count < types->fewest) {
        types->fewest = count;
        types->shortest_probe = d_print(survey->compiler, "%s:%s:%s:%s", probe->provider,
                                        probe->module, probe->function, probe->name);
    }
    for (uint32_t i = 0; i < types->fewest; i++) {
        const char *type = probe->argument_types[i];
        if (!types->items[i].type)
            types->items[i].type = d_print(survey->compiler, "%s", type);
        else if (!types->items[i].other_type && strcmp(types->items[i].type, type) != 0)
            types->items[i].other_type = d_print(survey->compiler, "%s", type);
    }
}

static bool names_own_probe(const struct d_description *description)
{
    const char *name = description->name;
    return strcmp(name, "BEGIN") == 0 || strcmp(name, "END") == 0 || strcmp(name, "ERROR") == 0 ||
           strncmp(name, "tick-", 5) == 0;
}

static const struct d_argument_types *survey_description(struct d_compiler *compiler,
                                                         const struct d_description *description)
{
    struct d_name *name = d_name_for(compiler, description->text);
    if (!name || name->argument_types)
        return name ? name->argument_types : NULL;
    struct survey survey = {compiler, D_NEW(compiler, struct d_argument_types)};
    const struct d_catalog *catalog = &compiler->catalog;
    struct error cause;
    if (!survey.types)
        return NULL;
    if (names_own_probe(description))
        *survey.types =
            (struct d_argument_types){.probe_count = 1, .shortest_probe = description->name};
    else if (catalog->match &&
             !catalog->match(catalog->context, description, survey_probe, &survey, &cause))
        d_report_cause(compiler, description->where, "D_PDESC_ZERO", &cause);
    if (survey.types->probe_count == 0 && !d_option(compiler, D_OPTION_ZDEFS) &&
        !compiler->failed) {
        d_report(compiler, description->where, "D_PDESC_ZERO",
                 "probe description %s does not match any probes", description->text);
        d_hint_unmatched(description, catalog, compiler->error);
    }
    name->argument_types = survey.types;
    return compiler->failed ? NULL : survey.types;
}

static const struct d_type *parse_argument_type(struct d_compiler *compiler, const char *spelling,
                                                struct d_location where)
{
    const struct d_type *type =
        compiler->failed ? NULL : d_parse_type(compiler, spelling, strlen(spelling));
    if (type && (d_type_is_scalar(type) || type->kind == D_TYPE_STRING))
        return type;
    compiler->failed = compiler->is_out_of_memory;
    return d_fail(compiler, where, "D_ARGS_TYPE",
                  "this argument's type, %s, cannot be used here; argN gives its raw value",
                  spelling);
}

/* Folds one spelling of an argument's type into what the clause's other probes have said. */
static bool agree(struct d_compiler *compiler, const struct d_type **agreed, const char *spelling,
                  struct d_location where)
{
    const struct d_type *type = parse_argument_type(compiler, spelling, where);
    if (type && *agreed && !d_types_equal(*agreed, type))
        return d_refuse(compiler, where, "D_ARGS_MULTI",
                        "this is %s in some of the clause's probes and %s in others; split the "
                        "clause, or use argN",
                        (*agreed)->name, type->name);
    *agreed = type;
    return type != NULL;
}

/* Under -Z a clause may match nothing yet, and then its arguments are plain integers. */
static const struct d_type *argument_type(struct d_compiler *compiler, uint64_t index,
                                          struct d_location where)
{
    const struct d_clause *clause = compiler->clause->clause;
    const struct d_type *agreed = NULL;
    for (uint32_t i = 0; i < clause->description_count && d_step(compiler, where); i++) {
        const struct d_argument_types *types =
            survey_description(compiler, &clause->descriptions[i]);
        if (!types)
            return NULL;
        if (types->probe_count == 0)
            continue;
        if (index >= types->fewest)
            return d_fail(compiler, where, "D_ARGS_IDX",
                          "%s has %u typed argument%s, so there is no args[%" PRId64 "]",
                          types->shortest_probe, types->fewest, types->fewest == 1 ? "" : "s",
                          (int64_t)index);
        if (!agree(compiler, &agreed, types->items[index].type, where) ||
            (types->items[index].other_type &&
             !agree(compiler, &agreed, types->items[index].other_type, where)))
            return NULL;
    }
    return agreed ? agreed : d_basic(compiler, D_LONG);
}

static struct d_term *check_only_key(struct d_compiler *compiler, const struct d_scope *scope,
                                     const struct d_syntax *syntax)
{
    const struct d_type *type = d_basic(compiler, D_INT);
    struct d_term *keys[D_MAX_KEYS];
    if (!d_check_keys(compiler, scope, syntax, keys) ||
        !d_match_keys(compiler, syntax, syntax->children[0]->name->text, &type, 1, keys))
        return NULL;
    return keys[0];
}

static bool leads_to_facts(const struct d_type *type)
{
    return type->is_recorded || (type->kind == D_TYPE_POINTER && type->target->is_recorded);
}

struct d_term *d_named_fact(struct d_compiler *compiler, const char *name,
                            const struct d_type *type, struct d_location where)
{
    struct d_term *term = d_term_new(compiler, D_NODE_FACT, type, where, NULL, 0);
    if (term) {
        term->node.text = name;
        term->fact = leads_to_facts(type) ? name : NULL;
        term->is_read_only = true;
    }
    return term;
}

struct d_term *d_check_args(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax)
{
    const struct d_term *index = check_only_key(compiler, scope, syntax);
    if (!index)
        return NULL;
    if (!d_is_constant(index) || index->node.integer >= 16)
        return d_fail(compiler, syntax->where, "D_ARGS_IDX",
                      "the index of args[] must be a constant from 0 to 15");
    if (!compiler->clause)
        return d_fail(compiler, syntax->where, "D_ARGS_NONE",
                      "args[] has a type only inside a clause");
    const struct d_type *type = argument_type(compiler, index->node.integer, syntax->where);
    const char *name = d_print(compiler, "args[%" PRIu64 "]", index->node.integer);
    if (!type || type->kind == D_TYPE_STRING)
        return type ? d_named_fact(compiler, name, type, syntax->where) : NULL;
    struct d_term *term =
        d_term_new(compiler, D_NODE_ARGUMENT, d_basic(compiler, D_LONG), syntax->where, NULL, 0);
    if (term)
        term->node.integer = index->node.integer;
    term = d_convert_scalar(compiler, term, type);
    if (term) {
        term->fact = leads_to_facts(type) ? name : NULL;
        term->is_read_only = true;
    }
    return term;
}

struct d_term *d_check_fds(struct d_compiler *compiler, const struct d_scope *scope,
                           const struct d_syntax *syntax)
{
    if (compiler->program.options.values[D_OPTION_NOLIBS]) {
        d_report(compiler, syntax->where, "D_IDENT_UNDEF", "fds[] is not there under -x nolibs");
        return NULL;
    }
    struct d_term *descriptor = check_only_key(compiler, scope, syntax);
    const struct d_type *type = d_parse_type(compiler, D_FILE_TYPE, strlen(D_FILE_TYPE));
    struct d_term *term = d_term_new(compiler, D_NODE_FILE_FACT, type, syntax->where, NULL, 0);
    if (term)
        term->descriptor = descriptor;
    return term;
}

struct d_term *d_fact_member(struct d_compiler *compiler, const struct d_term *base,
                             const struct d_member *member, const struct d_syntax *access)
{
    if (base->descriptor) {
        struct d_term *term =
            D_TERM(compiler, D_NODE_FILE_FACT, member->type, access->where, base->descriptor);
        if (term) {
            term->node.text = member->name;
            term->is_read_only = true;
        }
        return term;
    }
    if (!base->fact)
        return d_fail(compiler, access->where, "D_FACT_POINTER",
                      "%s is recorded with the probe's argument, not behind this pointer; take it "
                      "from args[] and save the member itself",
                      member->name);
    if (base->node.kind == D_NODE_VARIABLE)
        ((struct d_slot *)base->node.variable)->is_fact_used = true;
    const char *name = d_print(compiler, "%s%s%s", base->fact,
                               access->kind == SYNTAX_ARROW ? "->" : ".", member->name);
    return d_named_fact(compiler, name, member->type, access->where);
}

/* `this->b = args[0]` makes this->b another name for args[0], if it is never anything else. */
bool d_remember_fact(struct d_compiler *compiler, struct d_slot *slot, const struct d_term *value)
{
    if (slot->variable.storage != D_CLAUSE || d_is_null(value))
        return true;
    if (!slot->is_assigned && leads_to_facts(slot->variable.type))
        slot->fact = value->fact;
    slot->is_assigned = true;
    if (!slot->fact || (value->fact && strcmp(slot->fact, value->fact) == 0))
        return true;
    if (slot->is_fact_used)
        return d_refuse(compiler, value->node.where, "D_FACT_POINTER",
                        "this->%s already stands for %s; use another variable", slot->variable.name,
                        slot->fact);
    slot->fact = NULL;
    return true;
}
