/*
 * Writes the part of the kernel's BTF that a capture needs. Nearly every struct leads to thousands
 * of others through pointers, so a struct is written whole only if the program looked inside it,
 * an argument points to it, or such a struct contains it. The others keep just their names.
 */
#include "dlang/syntax/syntax.h"
#include "dlang/typing/build.h"
#include "dlang/typing/kernel.h"

struct export
{
    const struct d_kernel_types *kernel;
    uint32_t *new_ids; /* by old id */
    struct interner names;
    VECTOR(uint32_t) name_offsets;
    struct buffer types, strings;
};

static void add_word(struct buffer *out, uint32_t word)
{
    const uint8_t bytes[] = {(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16),
                             (uint8_t)(word >> 24)};
    buffer_add(out, bytes, sizeof(bytes));
}

static uint32_t add_name(struct export *export, const char *name)
{
    uint32_t number = interner_add(&export->names, name, strlen(name));
    if (number == export->name_offsets.count &&
        VECTOR_PUSH(&export->name_offsets, (uint32_t) export->strings.size))
        buffer_add(&export->strings, name, strlen(name) + 1);
    if (number < export->name_offsets.count)
        return export->name_offsets.items[number];
    export->strings.failed = true;
    return 0;
}

static uint32_t new_id(const struct export *export, uint32_t id)
{
    return id <= export->kernel->btf.offsets.count ? export->new_ids[id] : 0;
}

static void add_head(struct export *export, const struct d_btf_type *type)
{
    add_word(&export->types, add_name(export, type->name));
    add_word(&export->types, (uint32_t)type->flag << 31 | (uint32_t)type->kind << 24 | type->count);
    add_word(&export->types, type->size_or_type);
}

/* `layout` has a letter for each word of an item: a name, a type, or a plain value. */
static void add_tail(struct export *export, const struct d_btf_type *type, const char *layout)
{
    for (uint32_t i = 0; i < type->word_count; i++) {
        uint32_t word = d_btf_word(type->words, i);
        char role = layout[i % strlen(layout)];
        if (role == 'n')
            word = add_name(export, d_btf_string(&export->kernel->btf, word));
        add_word(&export->types, role == 't' ? new_id(export, word) : word);
    }
}

static void add_type(struct export *export, uint32_t id, const struct d_type *imported)
{
    static const char *const layouts[D_BTF_KIND_COUNT] = {
        [D_BTF_INT] = "v",   [D_BTF_ARRAY] = "ttv",  [D_BTF_STRUCT] = "ntv", [D_BTF_UNION] = "ntv",
        [D_BTF_ENUM] = "nv", [D_BTF_ENUM64] = "nvv", [D_BTF_FLOAT] = "v",
    };
    struct d_btf_type type = d_btf_get(&export->kernel->btf, id);
    if ((type.kind == D_BTF_STRUCT || type.kind == D_BTF_UNION) && !imported->is_complete)
        type = (struct d_btf_type){
            .kind = D_BTF_FORWARD, .name = type.name, .flag = type.kind == D_BTF_UNION};
    else if (type.kind == D_BTF_PROTOTYPE)
        type = (struct d_btf_type){.kind = D_BTF_PROTOTYPE, .name = ""};
    else if (!layouts[type.kind])
        type.size_or_type = new_id(export, type.size_or_type);
    add_head(export, &type);
    add_tail(export, &type, layouts[type.kind] ? layouts[type.kind] : "v");
}

/* The compiler has imported exactly the types that are wanted. */
static bool write_types(struct export *export, struct buffer *out)
{
    const struct map *imported = &export->kernel->imported;
    uint32_t last = (uint32_t) export->kernel->btf.offsets.count, count = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(imported, entry));) {
        if (entry->key >= 1 && entry->key <= last)
            export->new_ids[entry->key] = 1;
    }
    for (uint32_t id = 1; id <= last; id++)
        export->new_ids[id] = export->new_ids[id] ? ++count : 0;
    add_name(export, "");
    for (uint32_t id = 1; id <= last; id++) {
        if (export->new_ids[id])
            add_type(export, id, map_find(imported, id)->pointer);
    }
    uint32_t size = (uint32_t) export->types.size;
    const uint32_t header[] = {
        D_BTF_MAGIC, D_BTF_HEADER_SIZE, 0, size, size, (uint32_t) export->strings.size};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_word(out, header[i]);
    buffer_add(out, export->types.data, export->types.size);
    buffer_add(out, export->strings.data, export->strings.size);
    return !export->types.failed && !export->strings.failed && !out->failed;
}

/* A spelling that is no type is no error here: only a program that uses that argument hears of it.
 */
static bool import_argument_type(struct d_compiler *compiler, const char *spelling)
{
    compiler->steps_left = D_MAX_EXPANSION;
    const struct d_type *type = d_parse_type(compiler, spelling, strlen(spelling));
    while (type && type->target)
        type = type->target;
    if (type)
        d_type_complete(compiler, type, (struct d_location){0});
    compiler->failed = compiler->is_out_of_memory;
    return !compiler->failed;
}

bool d_program_export_types(struct d_program *program, struct d_strings type_names,
                            struct buffer *btf, struct error *error)
{
    struct d_compiler *compiler = program->compiler;
    compiler->error = error;
    for (size_t i = 0; i < type_names.count; i++) {
        if (!import_argument_type(compiler, type_names.items[i]))
            return error_no_memory(error);
    }
    if (!compiler->kernel || compiler->kernel->imported.count == 0)
        return true;
    struct export export = {.kernel = compiler->kernel,
                            .new_ids =
                                calloc(compiler->kernel->btf.offsets.count + 1, sizeof(uint32_t))};
    bool ok = export.new_ids && write_types(&export, btf);
    free(export.new_ids);
    interner_free(&export.names);
    VECTOR_FREE(&export.name_offsets);
    buffer_free(&export.types);
    buffer_free(&export.strings);
    return ok || error_no_memory(error);
}
