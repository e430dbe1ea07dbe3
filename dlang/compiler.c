#include "dlang/compiler.h"

void d_report(struct d_compiler *compiler, struct d_location where, const char *tag,
              const char *format, ...)
{
    if (compiler->failed)
        return;
    compiler->failed = true;
    if (where.text && where.text->flag == 'L' && compiler->use.text)
        where = compiler->use;
    va_list arguments;
    va_start(arguments, format);
    d_error_vbegin(compiler->error, where, d_program_tag(&compiler->program, tag), format,
                   arguments);
    va_end(arguments);
}

void d_report_cause(struct d_compiler *compiler, struct d_location where, const char *tag,
                    const struct error *cause)
{
    if (compiler->failed)
        return;
    d_report(compiler, where, tag, "%s", cause->message);
    const char *line = cause->detail;
    while (*line) {
        size_t size = strcspn(line, "\n");
        error_add_detail(compiler->error, "%.*s", (int)size, line);
        line += size + (line[size] == '\n');
    }
}

void d_report_no_memory(struct d_compiler *compiler)
{
    if (!compiler->failed)
        error_begin_no_memory(compiler->error);
    compiler->failed = true;
    compiler->is_out_of_memory = true;
}

bool d_enter(struct d_compiler *compiler, struct d_location where)
{
    if (compiler->depth >= D_MAX_DEPTH)
        return d_refuse(compiler, where, "D_NESTING",
                        "this is nested more than %d levels deep; split it into several steps",
                        D_MAX_DEPTH);
    if (compiler->failed)
        return false;
    compiler->depth++;
    return true;
}

void d_leave(struct d_compiler *compiler)
{
    compiler->depth--;
}

bool d_step(struct d_compiler *compiler, struct d_location where)
{
    if (compiler->steps_left == 0)
        return d_refuse(compiler, where, "D_EXPANSION",
                        "inlines, translators and types expand to more than %d terms; "
                        "keep shared results in this-> variables",
                        D_MAX_EXPANSION);
    compiler->steps_left--;
    return true;
}

static void *checked(struct d_compiler *compiler, void *memory)
{
    if (!memory)
        d_report_no_memory(compiler);
    return memory;
}

void *d_allocate(struct d_compiler *compiler, size_t count, size_t size)
{
    return checked(compiler, arena_array(&compiler->arena, MAX_OF(count, 1), size));
}

void *d_keep(struct d_compiler *compiler, const void *bytes, size_t size)
{
    return checked(compiler, arena_copy(&compiler->arena, size ? bytes : "", size));
}

const char *d_print(struct d_compiler *compiler, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *kept =
        text.failed ? checked(compiler, NULL) : d_keep(compiler, text.data, text.size);
    buffer_free(&text);
    return kept;
}

/* A companion program's name has none of the other programs' variables, and may be redefined. */
static struct d_name *companion_name(struct d_compiler *compiler, const struct d_name *shared,
                                     uint32_t number)
{
    struct map_entry *entry = checked(compiler, map_insert(&compiler->companion_names, number));
    if (!entry || entry->pointer)
        return entry ? entry->pointer : NULL;
    struct d_name *name = entry->pointer = d_keep(compiler, shared, sizeof *shared);
    if (!name)
        return NULL;
    name->companion = compiler->companion->companion;
    name->aggregation = NULL;
    memset((void *)name->slots, 0, sizeof name->slots);
    name->is_standard_value |= name->meaning >= D_MEANS_ENUMERATOR;
    name->is_standard_type = name->is_standard_tag = true;
    return name;
}

static struct d_name *shared_name(struct d_compiler *compiler, uint32_t number)
{
    if (number < compiler->names.count)
        return compiler->names.items[number];
    if (number != compiler->names.count)
        return checked(compiler, NULL);
    struct d_name *name = D_NEW(compiler, struct d_name);
    if (!name || !D_PUSH(compiler, &compiler->names, name))
        return NULL;
    name->text = compiler->spellings.entries.items[number].bytes;
    return name;
}

struct d_name *d_name_of(struct d_compiler *compiler, const char *text, size_t size)
{
    uint32_t number = interner_add(&compiler->spellings, text, size);
    struct d_name *name = shared_name(compiler, number);
    return name && compiler->companion ? companion_name(compiler, name, number) : name;
}

struct d_name *d_name_for(struct d_compiler *compiler, const char *text)
{
    return d_name_of(compiler, text, strlen(text));
}
