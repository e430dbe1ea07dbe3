/* Calls, checked against the signatures of the builtin tables. */
#include "dlang/check/terms.h"
#include "dlang/hints.h"
#include "dlang/spelling.h"

enum {
    MAX_PARAMETERS = 6
};

struct span {
    const char *text;
    size_t size;
};

struct signature {
    struct span result, parameters[MAX_PARAMETERS];
    uint32_t count, required;
    bool takes_rest;
};

static const struct {
    enum d_function_kind kind;
    const struct d_builtin *rows;
    uint32_t count;
} tables[] = {
    {D_SUBROUTINE, d_subroutines, D_SUB_COUNT},
    {D_ACTION, d_actions, D_ACTION_COUNT},
    {D_AGGREGATING, d_aggregating_functions, D_AGG_FUNCTION_COUNT},
};

static struct signature read_signature(const char *text)
{
    struct signature signature = {.result = {text, strcspn(text, "(")}};
    for (text += signature.result.size + 1; *text != ')'; text += strspn(text, "], ")) {
        bool is_optional = *text == '[';
        struct span parameter = {text + is_optional, strcspn(text + is_optional, "],)")};
        text = parameter.text + parameter.size;
        if (*parameter.text == '.') {
            signature.takes_rest = true;
        } else {
            signature.parameters[signature.count++] = parameter;
            signature.required += !is_optional;
        }
    }
    return signature;
}

static bool is_typed(struct span parameter)
{
    return *parameter.text != '@' && strncmp(parameter.text, "aggregation", parameter.size) != 0;
}

static bool define_name(struct d_compiler *compiler, const char *text, enum d_meaning meaning,
                        int64_t value)
{
    struct d_name *name = text ? d_name_for(compiler, text) : NULL;
    if (name) {
        name->meaning = meaning;
        name->value = value;
    }
    return name != NULL;
}

bool d_define_builtins(struct d_compiler *compiler)
{
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (uint32_t i = 0; i < tables[t].count; i++) {
            struct d_name *name = d_name_for(compiler, tables[t].rows[i].name);
            if (!name)
                return false;
            name->function_kind = tables[t].kind;
            name->function = i;
        }
    }
    for (int i = 0; i < D_VAR_COUNT; i++)
        define_name(compiler, d_builtin_variables[i].name, D_MEANS_BUILTIN, i);
    /*
     * A program may have a procname of its own, and an option changes what execname means. So the
     * standard library has its own names for these two.
     */
    define_name(compiler, "__procname", D_MEANS_BUILTIN, D_VAR_PROCNAME);
    define_name(compiler, "__threadname", D_MEANS_BUILTIN, D_VAR_EXECNAME);
    struct d_name *procname = d_name_for(compiler, "procname");
    if (procname)
        procname->is_standard_value = true;
    for (int i = 0; i < 10; i++)
        define_name(compiler, d_print(compiler, "arg%d", i), D_MEANS_ARGUMENT, i);
    define_name(compiler, "args", D_MEANS_ARGS, 0);
    define_name(compiler, "fds", D_MEANS_FDS, 0);
    return !compiler->failed;
}

/* Types are remembered by spelling, so a program's own typedef of size_t changes no signature. */
bool d_prepare_signatures(struct d_compiler *compiler)
{
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (uint32_t i = 0; i < tables[t].count; i++) {
            struct signature signature = read_signature(tables[t].rows[i].signature);
            d_parse_type(compiler, signature.result.text, signature.result.size);
            for (uint32_t p = 0; p < signature.count; p++) {
                if (is_typed(signature.parameters[p]))
                    d_parse_type(compiler, signature.parameters[p].text,
                                 signature.parameters[p].size);
            }
        }
    }
    for (int i = 0; i < D_VAR_COUNT; i++)
        d_parse_type(compiler, d_builtin_variables[i].signature,
                     strlen(d_builtin_variables[i].signature));
    if (!compiler->program.options.values[D_OPTION_NOLIBS])
        d_parse_type(compiler, D_FILE_TYPE, strlen(D_FILE_TYPE));
    return !compiler->failed;
}

bool d_check_operand_count(struct d_compiler *compiler, const struct d_syntax *call,
                           const struct d_builtin *row)
{
    struct signature signature = read_signature(row->signature);
    uint32_t count = call->child_count;
    if (count >= signature.required && (count <= signature.count || signature.takes_rest))
        return true;
    bool is_exact = signature.required == signature.count && !signature.takes_rest;
    uint32_t wanted = count < signature.required ? signature.required : signature.count;
    return d_refuse(compiler, call->where, "D_PROTO_LEN", "%s() takes %s%u argument%s, not %u",
                    row->name,
                    is_exact         ? ""
                    : count < wanted ? "at least "
                                     : "at most ",
                    wanted, wanted == 1 ? "" : "s", count);
}

struct d_term *d_check_operand(struct d_compiler *compiler, const struct d_scope *scope,
                               const struct d_syntax *call, const struct d_builtin *row,
                               uint32_t index)
{
    struct d_term *operand = d_check_value(compiler, scope, call->children[index]);
    struct signature signature = read_signature(row->signature);
    if (!operand || index >= signature.count || !is_typed(signature.parameters[index]))
        return operand;
    const struct d_type *type =
        d_parse_type(compiler, signature.parameters[index].text, signature.parameters[index].size);
    if (d_is_assignable(operand, type))
        return d_convert(compiler, operand, type);
    bool is_address = type->kind == D_TYPE_STRING && operand->node.kind == D_NODE_ARGUMENT;
    return d_fail(compiler, operand->node.where, "D_PROTO_ARG",
                  "argument %u of %s() must be %s, not %s%s", index + 1, row->name, type->name,
                  operand->node.type->name,
                  is_address ? "; copyinstr() reads a process's string" : "");
}

static struct d_term *check_subroutine(struct d_compiler *compiler, const struct d_scope *scope,
                                       const struct d_syntax *call)
{
    const struct d_builtin *row = &d_subroutines[call->name->function];
    struct d_term *operands[MAX_PARAMETERS];
    if (!d_check_operand_count(compiler, call, row))
        return NULL;
    for (uint32_t i = 0; i < call->child_count; i++) {
        operands[i] = d_check_operand(compiler, scope, call, row, i);
        if (!operands[i])
            return NULL;
        if ((row->needs & (D_NEEDS_STACK | D_NEEDS_USER_STACK)) && !d_is_constant(operands[i]))
            return d_fail(compiler, operands[i]->node.where,
                          row->needs & D_NEEDS_STACK ? "D_STACK_SIZE" : "D_USTACK_FRAMES",
                          "the arguments of %s() must be constants", row->name);
    }
    const struct d_type *result =
        d_parse_type(compiler, row->signature, strcspn(row->signature, "("));
    struct d_term *term =
        d_term_new(compiler, D_NODE_CALL, result, call->where, operands, call->child_count);
    if (term)
        term->node.subroutine = (enum d_subroutine)call->name->function;
    return term;
}

static struct d_term *refuse_unknown(struct d_compiler *compiler, const struct d_syntax *call)
{
    struct d_spelling spelling = {.word = call->name->text};
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (uint32_t i = 0; i < tables[t].count; i++)
            d_spelling_consider(&spelling, tables[t].rows[i].name);
    }
    d_report(compiler, call->where, "D_FUNC_UNDEF", "there is no function %s()", call->name->text);
    if (!d_hint_absent_builtin(call->name->text, compiler->error))
        d_spelling_suggest(&spelling, "", compiler->error);
    return NULL;
}

struct d_term *d_check_call(struct d_compiler *compiler, const struct d_scope *scope,
                            const struct d_syntax *syntax)
{
    switch (syntax->name->function_kind) {
    case D_SUBROUTINE:
        return check_subroutine(compiler, scope, syntax);
    case D_ACTION:
        return d_check_action(compiler, scope, syntax);
    case D_AGGREGATING:
        return d_fail(compiler, syntax->where, "D_CG_EXPR",
                      "%s() must be assigned to an aggregation, as in @ = %s(...)",
                      syntax->name->text, syntax->name->text);
    default:
        return refuse_unknown(compiler, syntax);
    }
}
