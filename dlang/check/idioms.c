/*
 * Expressions that old scripts use to read the kernels of Solaris and macOS. Linux has the same
 * numbers elsewhere, so each stands for an inline of dlang/library/solaris.d.
 */
#include "dlang/check/terms.h"

static const struct idiom {
    const char *words[5]; /* the variable, then each member */
    bool is_array;
    const char *replacement;
} idioms[] = {
    {{"hp_avenrun"}, true, "__hp_avenrun"},
    {{"averunnable", "ldavg"}, true, "__ldavg"},
    {{"averunnable", "fscale"}, false, "__fscale"},
    {{"curthread", "t_cpu", "cpu_disp", "disp_nrunnable"}, false, "__nrunnable"},
};

static bool spells(const struct d_syntax *syntax, const struct idiom *idiom)
{
    size_t last = 0;
    while (idiom->words[last + 1])
        last++;
    for (; last > 0; last--, syntax = syntax->children[0])
        if ((syntax->kind != SYNTAX_DOT && syntax->kind != SYNTAX_ARROW) ||
            strcmp(syntax->name->text, idiom->words[last]) != 0)
            return false;
    bool is_variable = syntax->kind == SYNTAX_KERNEL_NAME ||
                       (syntax->kind == SYNTAX_NAME && syntax->storage == D_GLOBAL &&
                        syntax->name->meaning == D_MEANS_BUILTIN);
    return is_variable && strcmp(syntax->name->text, idiom->words[0]) == 0;
}

const struct d_name *d_find_idiom(struct d_compiler *compiler, const struct d_syntax *syntax)
{
    bool is_array = syntax->kind == SYNTAX_INDEX;
    for (size_t i = 0; i < COUNT_OF(idioms); i++) {
        if (idioms[i].is_array != is_array ||
            !spells(is_array ? syntax->children[0] : syntax, &idioms[i]))
            continue;
        const struct d_name *name = d_name_for(compiler, idioms[i].replacement);
        return name && name->meaning == D_MEANS_INLINE && name->is_standard_value ? name : NULL;
    }
    return NULL;
}
