/* Statements, clauses and the program as a whole. */
#include "dlang/check/terms.h"
#include "dlang/spelling.h"

struct statements {
    VECTOR(struct d_term *) terms;
};

static bool add_statement(struct d_compiler *compiler, const struct d_syntax *syntax,
                          struct statements *out);

/* A clause writes either to a speculation or to the output, and commit() moves one to the other. */
static bool check_order(struct d_compiler *compiler, const struct d_node *node)
{
    struct d_clause_state *state = compiler->clause;
    bool is_action = node->kind == D_NODE_ACTION, aggregates = node->kind == D_NODE_AGGREGATE;
    uint32_t traits = is_action ? d_actions[node->action].traits : 0;
    bool commits = is_action && node->action == D_ACTION_COMMIT,
         speculates = is_action && node->action == D_ACTION_SPECULATE;
    const struct {
        bool is_broken;
        const char *tag, *message;
    } rules[] = {
        {commits && state->has_data, "D_COMM_DREC",
         "commit() cannot follow an action that records data"},
        {speculates && state->has_speculate, "D_SPEC_SPEC", "a clause can speculate() only once"},
        {speculates && state->has_commit, "D_SPEC_COMM", "speculate() cannot follow commit()"},
        {speculates && (state->has_data || state->has_aggregation), "D_SPEC_DREC",
         "speculate() must come before the actions that record data"},
        {aggregates && state->has_commit, "D_AGG_COMM", "an aggregation cannot follow commit()"},
        {aggregates && state->has_speculate, "D_AGG_SPEC", "an aggregation cannot be speculative"},
        {(traits & (D_ALTERS_SYSTEM | D_RUNS_OUTSIDE)) && state->has_speculate, "D_ACT_SPEC",
         "a destructive action cannot be speculative"},
        {is_action && node->action == D_ACTION_EXIT && state->has_speculate, "D_EXIT_SPEC",
         "exit() cannot be speculative"},
        {(traits & D_RECORDS_DATA) && state->has_commit, "D_DREC_COMM",
         "an action that records data cannot follow commit()"},
    };
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].is_broken)
            return d_refuse(compiler, node->where, rules[i].tag,
                            "%s; put it in a clause of its own", rules[i].message);
    }
    state->has_commit |= commits;
    state->has_speculate |= speculates;
    state->has_aggregation |= aggregates;
    state->has_data |= (traits & D_RECORDS_DATA) != 0;
    return true;
}

static struct d_term *check_simple(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    struct d_term *term = d_check_value(compiler, NULL, syntax);
    if (!term)
        return NULL;
    if (term->node.kind == D_NODE_AGGREGATION)
        return d_fail(compiler, syntax->where,
                      syntax->name->is_aggregation_defined ? "D_AGG_NULL" : "D_IDENT_UNDEF",
                      "@%s needs an aggregating function, as in @%s = count()", syntax->name->text,
                      syntax->name->text);
    if (term->translator || d_has_kind(term, D_TYPE_FLOAT))
        return d_fail(compiler, syntax->where, "D_CG_DYN",
                      "a value of type %s cannot be a statement", term->node.type->name);
    /* freopen("") goes back to the first output. */
    if (term->node.format && term->node.format->piece_count == 0 &&
        term->node.action != D_ACTION_FREOPEN)
        return d_fail(compiler, syntax->where, "D_PRINTF_FMT_EMPTY", "the format is empty");
    if (term->node.kind == D_NODE_CALL && d_type_is_handle(term->node.type)) {
        term = D_TERM(compiler, D_NODE_ACTION, d_basic(compiler, D_VOID), syntax->where, term);
        if (term)
            term->node.action = D_ACTION_TRACE;
    }
    return term && check_order(compiler, &term->node) ? term : NULL;
}

/* `syntax` is NULL for an absent else. */
static struct d_term *check_block(struct d_compiler *compiler, const struct d_syntax *syntax,
                                  struct d_location where)
{
    struct statements statements = {0};
    if (syntax)
        add_statement(compiler, syntax, &statements);
    struct d_term *block =
        d_term_new(compiler, D_NODE_BLOCK, d_basic(compiler, D_VOID),
                   syntax ? syntax->where : where, statements.terms.items, statements.terms.count);
    VECTOR_FREE(&statements.terms);
    return block;
}

/* Only one arm runs, so what one does with speculations does not bind the other. */
static struct d_term *check_if(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    struct d_clause_state *state = compiler->clause, before = *state;
    struct d_term *condition =
        d_check_condition(compiler, NULL, syntax->children[0], "D_OP_SCALAR", "a condition");
    struct d_term *then = check_block(compiler, syntax->children[1], syntax->where);
    struct d_clause_state after = *state;
    *state = before;
    state->action_count = after.action_count;
    struct d_term *otherwise =
        check_block(compiler, syntax->child_count == 3 ? syntax->children[2] : NULL, syntax->where);
    state->has_commit |= after.has_commit;
    state->has_speculate |= after.has_speculate;
    state->has_aggregation |= after.has_aggregation;
    state->has_data |= after.has_data;
    return D_TERM(compiler, D_NODE_IF, d_basic(compiler, D_VOID), syntax->where, condition, then,
                  otherwise);
}

static bool is_list(const struct d_syntax *syntax)
{
    return syntax->kind == SYNTAX_BLOCK || syntax->kind == SYNTAX_COMMA ||
           (syntax->kind == SYNTAX_CAST && syntax->type->kind == D_TYPE_VOID);
}

static bool add_statement(struct d_compiler *compiler, const struct d_syntax *syntax,
                          struct statements *out)
{
    if (!d_enter(compiler, syntax->where))
        return false;
    if (is_list(syntax)) {
        for (uint32_t i = 0;
             i < syntax->child_count && add_statement(compiler, syntax->children[i], out);)
            i++;
    } else {
        uint32_t number = ++compiler->clause->action_count;
        bool branches = syntax->kind == SYNTAX_IF || syntax->kind == SYNTAX_CHOICE;
        struct d_term *term =
            branches ? check_if(compiler, syntax) : check_simple(compiler, syntax);
        if (term && D_PUSH(compiler, &out->terms, term))
            term->node.action_number = number;
    }
    d_leave(compiler);
    return !compiler->failed;
}

static bool gather_traits(void *context, const struct d_node *node)
{
    struct d_clause *clause = context;
    const struct d_builtin *row = d_node_builtin(node);
    if (row) {
        clause->needs |= row->needs;
        clause->traits |= row->traits;
    }
    return true;
}

static bool check_predicate(struct d_compiler *compiler, struct d_parsed_clause *parsed)
{
    struct d_term *predicate =
        d_check_condition(compiler, NULL, parsed->predicate, "D_PRED_SCALAR", "a predicate");
    parsed->clause.predicate = predicate ? &predicate->node : NULL;
    return predicate && d_node_walk(&predicate->node, gather_traits, &parsed->clause);
}

/* As in DTrace, a predicate may test a variable that only its own clause assigns. */
static bool check_clause(struct d_compiler *compiler, struct d_parsed_clause *parsed)
{
    struct d_clause *clause = &parsed->clause;
    struct d_clause_state *state = compiler->clause;
    *state = (struct d_clause_state){.clause = clause, .is_trying_predicate = true};
    if (parsed->predicate && !check_predicate(compiler, parsed) && !state->needs_body_first)
        return false;
    compiler->failed = state->is_trying_predicate = false;
    struct d_term *body = check_block(compiler, parsed->body, clause->where);
    if (!body || (state->needs_body_first && !check_predicate(compiler, parsed)))
        return false;
    clause->body = &body->node;
    d_node_walk(clause->body, gather_traits, clause);
    clause->records_data = clause->body->child_count == 0 || (clause->traits & D_RECORDS_DATA);
    return true;
}

static bool check_clauses(struct d_compiler *compiler)
{
    struct d_clause *clauses = d_allocate(compiler, compiler->parsed.count, sizeof(*clauses));
    struct d_clause_state state;
    compiler->clause = &state;
    for (uint32_t i = 0; clauses && i < compiler->parsed.count &&
                         check_clause(compiler, &compiler->parsed.items[i]);
         i++) {
        clauses[i] = compiler->parsed.items[i].clause;
        clauses[i].index = i;
    }
    compiler->clause = NULL;
    compiler->program.clauses = clauses;
    compiler->program.clause_count = (uint32_t)compiler->parsed.count;
    return !compiler->failed;
}

static bool refuse_aggregation(struct d_compiler *compiler, const struct d_aggregation *aggregation)
{
    struct d_spelling spelling = {.word = aggregation->name};
    VECTOR_EACH(name, &compiler->names) {
        if ((*name)->is_aggregation_defined)
            d_spelling_consider(&spelling, (*name)->text);
    }
    d_report(compiler, aggregation->where, "D_IDENT_UNDEF", "nothing is ever aggregated in @%s",
             aggregation->name);
    d_spelling_suggest(&spelling, "@", compiler->error);
    return false;
}

static bool finish_aggregations(struct d_compiler *compiler)
{
    VECTOR_EACH(aggregation, &compiler->aggregations) {
        if (!(*aggregation)->key_types)
            return refuse_aggregation(compiler, *aggregation);
    }
    VECTOR_EACH(action, &compiler->printa_actions) {
        if (!d_check_printa(compiler, *action))
            return false;
    }
    compiler->program.aggregations = D_KEEP_ITEMS(compiler, &compiler->aggregations);
    compiler->program.aggregation_count = (uint32_t)compiler->aggregations.count;
    return !compiler->failed;
}

static bool list_variables(struct d_compiler *compiler)
{
    struct d_program *program = &compiler->program;
    const struct d_variable **lists[D_STORAGE_COUNT];
    for (int storage = 0; storage < D_STORAGE_COUNT; storage++) {
        lists[storage] = d_allocate(compiler, program->variable_counts[storage],
                                    sizeof(const struct d_variable *));
        program->variables[storage] = lists[storage];
        if (!lists[storage])
            return false;
    }
    VECTOR_EACH(slot, &compiler->slots)
        lists[(*slot)->variable.storage][(*slot)->variable.index] = &(*slot)->variable;
    return true;
}

bool d_check_program(struct d_compiler *compiler)
{
    return check_clauses(compiler) && finish_aggregations(compiler) && list_variables(compiler);
}
