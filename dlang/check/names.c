/* What identifiers mean: variables, associative arrays, builtins and the kernel's variables. */
#include "dlang/check/terms.h"
#include "dlang/hints.h"
#include "dlang/spelling.h"
#include "dlang/typing/kernel.h"

const char *d_storage_prefix(enum d_storage storage)
{
    return storage == D_THREAD ? "self->" : storage == D_CLAUSE ? "this->" : "";
}

bool d_claim_name(struct d_compiler *compiler, struct d_name *name, enum d_meaning meaning,
                  struct d_location where)
{
    if (name->slots[D_GLOBAL] || (name->meaning != D_MEANS_NOTHING && !name->is_standard_value))
        return d_refuse(compiler, where, "D_DECL_IDRED", "%s is already defined", name->text);
    name->meaning = meaning;
    name->is_standard_value = compiler->in_standard_library;
    return true;
}

struct d_slot *d_add_variable(struct d_compiler *compiler, struct d_name *name,
                              const struct d_variable *variable)
{
    struct d_slot *slot = D_NEW(compiler, struct d_slot);
    if (!slot || !D_PUSH(compiler, &compiler->slots, slot))
        return NULL;
    slot->variable = *variable;
    slot->number = compiler->slots.count - 1;
    /* A capture's filters tell variables apart by name. */
    slot->variable.name =
        name->companion ? d_print(compiler, "%s__%u", name->text, name->companion) : name->text;
    slot->variable.index = compiler->program.variable_counts[variable->storage]++;
    slot->variable.key_types =
        d_keep(compiler, variable->key_types, variable->key_count * sizeof(const struct d_type *));
    name->slots[variable->storage] = slot;
    return compiler->failed ? NULL : slot;
}

static void suggest_name(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    const char *written = syntax->where.text ? syntax->where.text->text + syntax->where.offset : "";
    if (*written == '$') {
        error_add_detail(compiler->error, "for the argument as a string, write $%.*s",
                         (int)syntax->where.length, written);
        return;
    }
    for (enum d_storage other = 0; other < D_STORAGE_COUNT; other++) {
        if (syntax->name->slots[other]) {
            error_add_detail(compiler->error, "did you mean '%s%s'?", d_storage_prefix(other),
                             syntax->name->text);
            return;
        }
    }
    if (syntax->storage == D_GLOBAL && syntax->name->function_kind != D_NOT_FUNCTION) {
        error_add_detail(compiler->error, "did you mean '%s()'?", syntax->name->text);
        return;
    }
    if (syntax->storage == D_GLOBAL && d_hint_absent_builtin(syntax->name->text, compiler->error))
        return;
    struct d_spelling spelling = {.word = syntax->name->text};
    VECTOR_EACH(name, &compiler->names) {
        if ((*name)->slots[syntax->storage] ||
            (syntax->storage == D_GLOBAL && (*name)->meaning != D_MEANS_NOTHING))
            d_spelling_consider(&spelling, (*name)->text);
    }
    d_spelling_suggest(&spelling, d_storage_prefix(syntax->storage), compiler->error);
}

/* While a predicate is tried before its clause, the error will be dropped, so it is left unworded.
 */
static struct d_term *refuse_unknown(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    if (compiler->clause && compiler->clause->is_trying_predicate) {
        compiler->clause->needs_body_first = compiler->failed = true;
        return NULL;
    }
    d_report(compiler, syntax->where, syntax->storage == D_GLOBAL ? "D_IDENT_UNDEF" : "D_VAR_UNDEF",
             "%s%s has not been declared or assigned before this",
             d_storage_prefix(syntax->storage), syntax->name->text);
    suggest_name(compiler, syntax);
    return NULL;
}

struct d_term *d_variable_term(struct d_compiler *compiler, const struct d_syntax *use,
                               struct d_slot *slot, struct d_term **keys)
{
    const struct d_variable *variable = &slot->variable;
    struct d_term *term = d_term_new(compiler, D_NODE_VARIABLE, variable->type, use->where, keys,
                                     variable->key_count);
    if (term) {
        term->node.variable = variable;
        term->fact = slot->fact;
    }
    return term;
}

static struct d_term *builtin_term(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    const char *signature = d_builtin_variables[syntax->name->value].signature;
    const struct d_type *type = d_parse_type(compiler, signature, strlen(signature));
    struct d_term *term = d_term_new(compiler, D_NODE_BUILTIN, type, syntax->where, NULL, 0);
    if (term) {
        const struct d_text *text = syntax->where.text;
        const struct d_options *options =
            text && text->options ? text->options : &compiler->program.options;
        bool means_process = strcmp(syntax->name->text, "execname") == 0 &&
                             options->values[D_OPTION_EXECNAME] == D_EXECNAME_PROCESS;
        term->node.builtin =
            means_process ? D_VAR_PROCNAME : (enum d_builtin_variable)syntax->name->value;
        term->is_read_only = true;
    }
    return term;
}

static struct d_term *argument_term(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    struct d_term *term =
        d_term_new(compiler, D_NODE_ARGUMENT, d_basic(compiler, D_LONG), syntax->where, NULL, 0);
    if (term) {
        term->node.integer = (uint64_t)syntax->name->value;
        term->is_read_only = true;
    }
    return term;
}

static struct d_term *refuse_bare_array(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    return d_fail(compiler, syntax->where, "D_IDENT_BADREF",
                  "%s%s is an array, and needs keys in brackets", d_storage_prefix(syntax->storage),
                  syntax->name->text);
}

struct d_term *d_check_name(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax)
{
    const struct d_name *name = syntax->name;
    struct d_slot *slot = name->slots[syntax->storage];
    if (d_is_parameter(scope, syntax))
        return d_expand_parameter(compiler, scope, syntax);
    if (slot)
        return slot->variable.key_count ? refuse_bare_array(compiler, syntax)
                                        : d_variable_term(compiler, syntax, slot, NULL);
    switch (syntax->storage == D_GLOBAL ? name->meaning : D_MEANS_NOTHING) {
    case D_MEANS_NOTHING:
        return refuse_unknown(compiler, syntax);
    case D_MEANS_BUILTIN:
        return builtin_term(compiler, syntax);
    case D_MEANS_ARGUMENT:
        return argument_term(compiler, syntax);
    case D_MEANS_ENUMERATOR:
        return d_integer(compiler, d_basic(compiler, D_INT), (uint64_t)name->value, syntax->where);
    case D_MEANS_INLINE:
        return name->definition->parameter_count ? refuse_bare_array(compiler, syntax)
                                                 : d_expand_inline(compiler, scope, syntax, name);
    default:
        return refuse_bare_array(compiler, syntax);
    }
}

static bool find_kernel_symbol(struct d_compiler *compiler, struct d_name *name,
                               struct d_location where)
{
    const struct d_catalog *catalog = &compiler->catalog;
    struct d_kernel_symbol symbol = {.name = name->text};
    struct error cause;
    if (!catalog->kernel_symbol)
        return d_refuse(compiler, where, "D_SYM_UNDEF",
                        "`%s is a kernel variable, so it needs a capture", name->text);
    if (!catalog->kernel_symbol(catalog->context, name->text, &symbol.address, &cause)) {
        d_report_cause(compiler, where, "D_SYM_UNDEF", &cause);
        return false;
    }
    name->kernel_symbol = d_keep(compiler, &symbol, sizeof(symbol));
    return name->kernel_symbol && D_PUSH(compiler, &compiler->kernel_symbols, symbol);
}

/* One of unknown type is void here, so that only its address can be taken. */
struct d_term *d_check_kernel_name(struct d_compiler *compiler, const struct d_scope *scope,
                                   const struct d_syntax *syntax)
{
    (void)scope;
    struct d_name *name = syntax->name;
    if (!name->kernel_symbol && !find_kernel_symbol(compiler, name, syntax->where))
        return NULL;
    const struct d_type *type = name->external ? name->external : d_basic(compiler, D_VOID);
    d_type_complete(compiler, type, syntax->where);
    struct d_term *address = d_term_new(compiler, D_NODE_KERNEL_SYMBOL,
                                        d_pointer_to(compiler, type), syntax->where, NULL, 0);
    if (!address)
        return NULL;
    address->node.text = name->text;
    address->node.integer = name->kernel_symbol->address;
    struct d_term *term = D_TERM(compiler, D_NODE_LOAD, type, syntax->where, address);
    if (term)
        term->is_read_only = true;
    return term;
}

bool d_check_keys(struct d_compiler *compiler, const struct d_scope *scope,
                  const struct d_syntax *index, struct d_term **keys)
{
    if (index->child_count - 1 > D_MAX_KEYS)
        return d_refuse(compiler, index->where, "D_KEY_COUNT", "there may be at most %d keys",
                        D_MAX_KEYS);
    for (uint32_t i = 1; i < index->child_count; i++) {
        struct d_term *key = d_check_value(compiler, scope, index->children[i]);
        if (key && d_type_is_char_array(key->node.type))
            key = d_to_string(compiler, key);
        if (!key)
            return false;
        if (!key->node.type->is_complete || d_has_kind(key, D_TYPE_FLOAT))
            return d_refuse(compiler, key->node.where, "D_KEY_TYPE",
                            "a key cannot have the type %s", key->node.type->name);
        keys[i - 1] = key;
    }
    return true;
}

bool d_match_keys(struct d_compiler *compiler, const struct d_syntax *use, const char *owner,
                  const struct d_type *const *types, uint32_t type_count, struct d_term **keys)
{
    uint32_t count = use->kind == SYNTAX_INDEX ? use->child_count - 1 : 0;
    if (count != type_count)
        return d_refuse(compiler, use->where, "D_PROTO_LEN", "%s has %u key%s, not %u", owner,
                        type_count, type_count == 1 ? "" : "s", count);
    for (uint32_t i = 0; i < count; i++) {
        if (!d_is_assignable(keys[i], types[i]))
            return d_refuse(compiler, keys[i]->node.where, "D_PROTO_ARG",
                            "key %u of %s is %s, not %s", i + 1, owner, types[i]->name,
                            keys[i]->node.type->name);
        keys[i] = d_convert(compiler, keys[i], types[i]);
        if (!keys[i])
            return false;
    }
    return true;
}

static struct d_term *check_lookup(struct d_compiler *compiler, const struct d_scope *scope,
                                   const struct d_syntax *syntax, struct d_slot *slot)
{
    const struct d_variable *variable = &slot->variable;
    struct d_term *keys[D_MAX_KEYS];
    if (!d_check_keys(compiler, scope, syntax, keys) ||
        !d_match_keys(compiler, syntax, variable->name, variable->key_types, variable->key_count,
                      keys))
        return NULL;
    return d_variable_term(compiler, syntax, slot, keys);
}

static struct d_term *check_subscript(struct d_compiler *compiler, const struct d_scope *scope,
                                      const struct d_syntax *syntax)
{
    struct d_term *base = d_check_value(compiler, scope, syntax->children[0]);
    if (base && syntax->child_count != 2)
        return d_fail(compiler, syntax->where, "D_ARR_BADREF",
                      "only an associative array takes several keys");
    return d_element(compiler, base, d_check_value(compiler, scope, syntax->children[1]),
                     syntax->where);
}

struct d_term *d_check_index(struct d_compiler *compiler, const struct d_scope *scope,
                             const struct d_syntax *syntax)
{
    const struct d_syntax *base = syntax->children[0];
    if (base->kind == SYNTAX_AGGREGATION)
        return d_fail(
            compiler, syntax->where, "D_AGG_NULL",
            "an aggregation's entry cannot be read; it can only take an aggregating function");
    if (base->kind != SYNTAX_NAME || d_is_parameter(scope, base))
        return check_subscript(compiler, scope, syntax);
    struct d_slot *slot = base->name->slots[base->storage];
    enum d_meaning meaning = base->storage == D_GLOBAL ? base->name->meaning : D_MEANS_NOTHING;
    if (slot && slot->variable.key_count > 0)
        return check_lookup(compiler, scope, syntax, slot);
    if (meaning == D_MEANS_ARGS)
        return d_check_args(compiler, scope, syntax);
    if (meaning == D_MEANS_FDS)
        return d_check_fds(compiler, scope, syntax);
    if (meaning == D_MEANS_INLINE && base->name->definition->parameter_count > 0)
        return d_expand_inline(compiler, scope, syntax, base->name);
    return check_subscript(compiler, scope, syntax);
}
