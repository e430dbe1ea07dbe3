#include "dlang/syntax/macros.h"

#include <ctype.h>
#include <unistd.h>

#include "dlang/syntax/literals.h"
#include "dlang/typing/build.h"

struct macro {
    struct d_location where;
    const char *name;
    size_t name_size;
    bool is_quoted; /* $$ */
};

/* The name is empty if the dollar sign starts no macro variable. */
static struct macro scan_macro(const struct d_text *text, uint32_t offset)
{
    const char *start = text->text + offset;
    struct macro macro = {.is_quoted = start[1] == '$'};
    macro.name = start + 1 + macro.is_quoted;
    macro.name_size = isdigit((unsigned char)*macro.name) ? strspn(macro.name, "0123456789")
                                                          : d_identifier_size(macro.name);
    macro.where =
        (struct d_location){text, offset, (uint32_t)(macro.name + macro.name_size - start)};
    return macro;
}

static const char *argument_value(struct d_compiler *compiler, const struct macro *macro)
{
    const struct d_strings *arguments = &compiler->request->macro_arguments;
    bool has_own = compiler->companion && compiler->companion->macro_arguments.count > 0;
    if (has_own)
        arguments = &compiler->companion->macro_arguments;
    unsigned long number = strtoul(macro->name, NULL, 10);
    if (number == 0)
        return *macro->where.text->name ? macro->where.text->name : "dtrace";
    if (number <= arguments->count) {
        if (!has_own)
            compiler->is_macro_used[number - 1] = true;
        return arguments->items[number - 1];
    }
    if (d_option(compiler, D_OPTION_DEFAULTARGS))
        return macro->is_quoted ? "" : "0";
    return d_fail(compiler, macro->where, "D_MACRO_UNDEF",
                  "macro argument $%lu is not defined; give it after \"--\", or use -x defaultargs",
                  number);
}

static const char *named_value(struct d_compiler *compiler, const struct macro *macro)
{
    const struct d_request *request = compiler->request;
    const struct {
        const char *name;
        long value;
    } values[] = {
        {"pid", request->own_pid ? (long)request->own_pid : getpid()},
        {"target", request->target},
        {"ppid", getppid()},
        {"pgid", getpgrp()},
        {"sid", getsid(0)},
        {"uid", getuid()},
        {"euid", geteuid()},
        {"gid", getgid()},
        {"egid", getegid()},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        if (strlen(values[i].name) != macro->name_size ||
            strncmp(values[i].name, macro->name, macro->name_size) != 0)
            continue;
        if (strcmp(values[i].name, "target") == 0 && request->target == 0)
            return d_fail(compiler, macro->where, "D_MACRO_UNDEF",
                          "$target is not defined; it is the process of dtrec's -c or -p");
        return d_print(compiler, "%ld", values[i].value);
    }
    return d_fail(compiler, macro->where, "D_MACRO_UNDEF", "there is no macro variable $%.*s",
                  (int)macro->name_size, macro->name);
}

static const char *macro_value(struct d_compiler *compiler, const struct macro *macro)
{
    return isdigit((unsigned char)*macro->name) ? argument_value(compiler, macro)
                                                : named_value(compiler, macro);
}

static void make_string(struct d_compiler *compiler, const char *text, size_t size,
                        struct d_token *token)
{
    struct buffer bytes = {0};
    d_unescape(text, size, &bytes);
    if (bytes.failed)
        d_report_no_memory(compiler);
    token->kind = TOKEN_STRING;
    token->text = d_keep(compiler, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static void make_token(struct d_compiler *compiler, const struct macro *macro, const char *value,
                       struct d_token *token)
{
    size_t size = strlen(value), sign = *value == '-' || *value == '+';
    if (!macro->is_quoted && isdigit((unsigned char)value[sign])) {
        if (d_convert_integer(compiler, value + sign, size - sign, macro->where, token) &&
            *value == '-')
            token->integer = d_type_wrap(token->type, 0 - token->integer);
    } else if (!macro->is_quoted && size > 0 && d_identifier_size(value) == size) {
        token->name = d_name_for(compiler, value);
        token->kind = token->name && token->name->keyword ? token->name->keyword : TOKEN_NAME;
    } else {
        size_t quotes = !macro->is_quoted && size >= 2 && value[0] == '"' && value[size - 1] == '"';
        make_string(compiler, value + quotes, size - 2 * quotes, token);
    }
}

/* Each use copies the value, so it counts as that much more program. */
static bool charge(struct d_compiler *compiler, const struct macro *macro, const char *value)
{
    for (size_t left = strlen(value) / 64; left > 0; left--) {
        if (!d_step(compiler, macro->where))
            return false;
    }
    return true;
}

void d_read_macro(struct d_lexer *lexer, struct d_token *token)
{
    struct macro macro = scan_macro(lexer->text, lexer->offset);
    if (macro.name_size == 0) {
        d_lexer_refuse_character(lexer);
        return;
    }
    lexer->offset += macro.where.length;
    const char *value = macro_value(lexer->compiler, &macro);
    if (value && charge(lexer->compiler, &macro, value))
        make_token(lexer->compiler, &macro, value, token);
}

char *d_expand_macros(struct d_compiler *compiler, struct d_location where)
{
    struct buffer out = {0};
    for (uint32_t offset = where.offset; offset < where.offset + where.length;) {
        struct macro macro = {0};
        if (where.text->text[offset] == '$')
            macro = scan_macro(where.text, offset);
        if (macro.name_size == 0) {
            buffer_add_char(&out, where.text->text[offset++]);
            continue;
        }
        const char *value = macro_value(compiler, &macro);
        if (!value || !charge(compiler, &macro, value))
            break;
        buffer_add_string(&out, value);
        offset += macro.where.length;
    }
    if (out.failed)
        d_report_no_memory(compiler);
    char *expanded = compiler->failed ? NULL : d_keep(compiler, out.data, out.size);
    buffer_free(&out);
    return expanded;
}

bool d_check_macros_used(struct d_compiler *compiler)
{
    const struct d_strings *arguments = &compiler->request->macro_arguments;
    size_t count = arguments->count;
    if (count == 0 || compiler->is_macro_used[count - 1] || d_option(compiler, D_OPTION_ARGREF))
        return true;
    return d_refuse(compiler, (struct d_location){0}, "D_MACRO_UNUSED",
                    "extraneous argument '%s': the program does not use $%zu (-x argref allows it)",
                    arguments->items[count - 1], count);
}
