/* Inlines and translators. */
#include "dlang/check/terms.h"

static uint32_t parameter_index(const struct d_scope *scope, const struct d_syntax *name)
{
    uint32_t index = 0;
    while (index < scope->count && scope->parameters[index].name != name->name)
        index++;
    return index;
}

bool d_is_parameter(const struct d_scope *scope, const struct d_syntax *name)
{
    return scope && name->storage == D_GLOBAL && parameter_index(scope, name) < scope->count;
}

static bool is_translated_as(const struct d_term *term, const struct d_type *type)
{
    if (term->translator)
        return term->translator->output ==
               (d_type_is_record(term->node.type) ? type : type->target);
    return term->descriptor && term->node.type == type;
}

/* What is not a value yet passes through unchanged, so that only the members in use are expanded.
 */
static struct d_term *bind(struct d_compiler *compiler, struct d_term *term,
                           const struct d_type *type, const char *tag, const char *what)
{
    if (term && !is_translated_as(term, type)) {
        term = d_make_value(compiler, term);
        if (term && !d_is_assignable(term, type))
            return d_fail(compiler, term->node.where, tag, "%s is %s, and cannot take %s", what,
                          type->name, term->node.type->name);
        term = d_convert(compiler, term, type);
    }
    if (term)
        term->is_read_only = true;
    return term;
}

/* Stands for any value of the type while a definition is checked by itself; it is never run. */
static struct d_term *placeholder(struct d_compiler *compiler, const struct d_type *type,
                                  struct d_location where)
{
    struct d_term *term = d_term_new(compiler, D_NODE_FACT, type, where, NULL, 0);
    if (term && type->kind == D_TYPE_POINTER && type->target->is_recorded)
        term->fact = "";
    return term;
}

struct d_term *d_expand_parameter(struct d_compiler *compiler, const struct d_scope *scope,
                                  const struct d_syntax *name)
{
    uint32_t index = parameter_index(scope, name);
    const struct d_type *type = scope->parameters[index].type;
    if (!scope->operands)
        return placeholder(compiler, type, name->where);
    return bind(compiler, d_check_term(compiler, scope->outer, scope->operands[index]), type,
                "D_PROTO_ARG", name->name->text);
}

static bool move_node(void *where, const struct d_node *node)
{
    if (node->where.text->flag == 'L')
        ((struct d_node *)node)->where = *(const struct d_location *)where;
    return true;
}

/* Messages about what a library defines should point at its use in the program. */
static struct d_term *placed_at(struct d_term *term, struct d_location where)
{
    if (term && where.text->flag != 'L')
        d_node_walk(&term->node, move_node, &where);
    if (term)
        term->node.where = where;
    return term;
}

struct d_term *d_expand_inline(struct d_compiler *compiler, const struct d_scope *scope,
                               const struct d_syntax *use, const struct d_name *name)
{
    const struct d_inline *definition = name->definition;
    struct d_scope inner = {definition->parameters, NULL, definition->parameter_count, scope},
                   *kept = NULL;
    if (inner.count > 0) {
        if (use->child_count - 1 != inner.count)
            return d_fail(compiler, use->where, "D_PROTO_LEN", "%s has %u key%s, not %u",
                          name->text, inner.count, inner.count == 1 ? "" : "s",
                          use->child_count - 1);
        inner.operands = use->children + 1;
        kept = d_keep(compiler, &inner, sizeof(inner));
    }
    struct d_term *term = d_check_term(compiler, kept, definition->value);
    return placed_at(bind(compiler, term, definition->type, "D_OP_INCOMPAT", name->text),
                     use->where);
}

/* The standard library is trusted here, to keep start-up short; a unit test expands all of it. */
bool d_check_inline(struct d_compiler *compiler, const struct d_inline *definition)
{
    struct d_scope scope = {definition->parameters, NULL, definition->parameter_count, NULL};
    return compiler->in_standard_library ||
           bind(compiler, d_check_term(compiler, &scope, definition->value), definition->type,
                "D_OP_INCOMPAT", "this inline");
}

static struct d_term *expand_member(struct d_compiler *compiler,
                                    const struct d_translator *translator,
                                    const struct d_scope *scope, uint32_t index)
{
    const struct d_member *member = &translator->output->members[index];
    return bind(compiler, d_check_term(compiler, scope, translator->values[index]), member->type,
                "D_XLATE_INCOMPAT", member->name);
}

bool d_check_translator(struct d_compiler *compiler, const struct d_translator *translator,
                        struct d_location where)
{
    struct d_scope scope = {&translator->input, NULL, 1, NULL};
    for (uint32_t i = 0; i < translator->output->member_count; i++) {
        if (!d_step(compiler, where) ||
            (translator->values[i] && !expand_member(compiler, translator, &scope, i)))
            return false;
    }
    return true;
}

bool d_add_translator(struct d_compiler *compiler, struct d_translator *translator,
                      struct d_location where)
{
    struct map_entry *entry = map_insert(&compiler->translators, (uintptr_t)translator->output);
    if (!entry) {
        d_report_no_memory(compiler);
        return false;
    }
    for (const struct d_translator *other = entry->pointer; other && d_step(compiler, where);
         other = other->next) {
        if (!other->is_standard && d_types_equal(other->input.type, translator->input.type))
            return d_refuse(compiler, where, "D_XLATE_REDECL",
                            "there is already a translator from %s to %s",
                            translator->input.type->name, translator->output->name);
    }
    if (!translator->is_standard && !d_check_translator(compiler, translator, where))
        return false;
    translator->next = entry->pointer;
    entry->pointer = translator;
    return true;
}

/* One for exactly this input wins over one that the input converts to. */
static const struct d_translator *find_translator(struct d_compiler *compiler,
                                                  const struct d_type *output,
                                                  const struct d_term *input)
{
    const struct map_entry *entry = map_find(&compiler->translators, (uintptr_t)output);
    const struct d_translator *near = NULL;
    for (const struct d_translator *translator = entry ? entry->pointer : NULL;
         translator && d_step(compiler, input->node.where); translator = translator->next) {
        if (d_types_equal(translator->input.type, input->node.type))
            return translator;
        if (!near && d_is_assignable(input, translator->input.type))
            near = translator;
    }
    return near;
}

struct d_term *d_check_xlate(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax)
{
    struct d_term *input = d_check_value(compiler, scope, syntax->children[0]);
    if (!input)
        return NULL;
    bool is_pointer = syntax->type->kind == D_TYPE_POINTER;
    const struct d_type *output = is_pointer ? syntax->type->target : syntax->type;
    if (input->fact && input->node.type == syntax->type)
        return input;
    const struct d_translator *translator = find_translator(compiler, output, input);
    if (!translator)
        return d_fail(compiler, syntax->where, "D_XLATE_NONE",
                      "there is no translator from %s to %s", input->node.type->name, output->name);
    struct d_scope inner = {&translator->input, syntax->children, 1, scope};
    const struct d_scope *kept = d_keep(compiler, &inner, sizeof(inner));
    struct d_term *term = d_term_new(compiler, D_NODE_COMPOSE,
                                     is_pointer ? d_basic(compiler, D_TRANSLATED_POINTER) : output,
                                     syntax->where, NULL, 0);
    if (term) {
        term->translator = translator;
        term->translator_scope = kept;
    }
    return term;
}

struct d_term *d_translate_member(struct d_compiler *compiler, const struct d_term *translated,
                                  const struct d_syntax *access)
{
    const struct d_translator *translator = translated->translator;
    for (uint32_t i = 0; i < translator->output->member_count; i++) {
        if (translator->values[i] &&
            strcmp(translator->output->members[i].name, access->name->text) == 0)
            return placed_at(expand_member(compiler, translator, translated->translator_scope, i),
                             access->where);
    }
    return d_fail(compiler, access->where, "D_XLATE_NOCONV",
                  "the translator to %s gives no value for %s", translator->output->name,
                  access->name->text);
}

struct d_term *d_translate_whole(struct d_compiler *compiler, const struct d_term *translated)
{
    const struct d_translator *translator = translated->translator;
    const struct d_type *output = translator->output;
    struct d_location where = translated->node.where;
    struct d_term **values = d_allocate(compiler, output->member_count, sizeof(struct d_term *));
    if (!values || !d_enter(compiler, where))
        return NULL;
    for (uint32_t i = 0; i < output->member_count && d_step(compiler, where); i++) {
        values[i] = translator->values[i]
                        ? d_make_value(compiler, expand_member(compiler, translator,
                                                               translated->translator_scope, i))
                        : d_integer(compiler, output->members[i].type, 0, where);
        if (values[i] && values[i]->translator)
            d_report(compiler, where, "D_OP_DYN",
                     "%s points to translated data, so it cannot be copied",
                     output->members[i].name);
    }
    d_leave(compiler);
    return placed_at(
        d_term_new(compiler, D_NODE_COMPOSE, output, where, values, output->member_count), where);
}
