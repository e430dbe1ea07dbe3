#include "dlang/typing/kernel.h"

#include "dlang/typing/build.h"

static const struct d_type *import(struct d_compiler *compiler, uint32_t id,
                                   struct d_location where);

static bool load(struct d_kernel_types *kernel, const struct d_catalog *catalog)
{
    const void *bytes = NULL;
    size_t size = 0;
    if (catalog->kernel_types &&
        !catalog->kernel_types(catalog->context, &bytes, &size, &kernel->absence))
        return false;
    if (size == 0)
        return error_set(
            &kernel->absence,
            "there are no kernel types here; a capture holds those that its program used");
    return d_btf_open(&kernel->btf, bytes, size, &kernel->absence) ||
           error_wrap(&kernel->absence, "cannot read the kernel's types");
}

/* NULL if there are no kernel types. */
static const struct d_btf *open_btf(struct d_compiler *compiler)
{
    if (!compiler->kernel) {
        compiler->kernel = D_NEW(compiler, struct d_kernel_types);
        if (!compiler->kernel)
            return NULL;
        compiler->kernel->is_open = load(compiler->kernel, &compiler->catalog);
    }
    return compiler->kernel->is_open ? &compiler->kernel->btf : NULL;
}

void d_kernel_explain_absence(struct d_compiler *compiler)
{
    if (compiler->kernel && !compiler->kernel->is_open)
        error_add_detail(compiler->error, "%s", compiler->kernel->absence.message);
    else
        error_add_detail(
            compiler->error,
            "check its name; a capture holds only the kernel types that its program used");
}

void d_kernel_close(struct d_kernel_types *kernel)
{
    if (kernel) {
        d_btf_close(&kernel->btf);
        map_free(&kernel->imported);
    }
}

static bool remember(struct d_compiler *compiler, uint32_t id, const struct d_type *type)
{
    struct map_entry *entry = type ? map_insert(&compiler->kernel->imported, id) : NULL;
    if (entry)
        entry->pointer = (void *)type;
    else if (type)
        d_report_no_memory(compiler);
    return entry != NULL;
}

/* One that D cannot compute with, such as __int128, becomes an array of bytes. */
static const struct d_type *integer_type(struct d_compiler *compiler, uint32_t size, bool is_signed,
                                         struct d_location where)
{
    if (size == 1)
        return d_basic(compiler, is_signed ? D_SIGNED_CHAR : D_UNSIGNED_CHAR);
    if (size != 2 && size != 4 && size != 8)
        return d_array_of(compiler, d_basic(compiler, D_UNSIGNED_CHAR), size, where);
    enum d_basic_type type = size == 2 ? D_SHORT : size == 4 ? D_INT : D_LONG;
    return d_basic(compiler, type + !is_signed);
}

static const struct d_type *import_integer(struct d_compiler *compiler,
                                           const struct d_btf_type *btf, struct d_location where)
{
    if (btf->size_or_type == 1 && strcmp(btf->name, "char") == 0)
        return d_basic(compiler, D_CHAR);
    if (btf->size_or_type == 1 && strcmp(btf->name, "_Bool") == 0)
        return d_basic(compiler, D_BOOL);
    return integer_type(compiler, btf->size_or_type, d_btf_word(btf->words, 0) >> 24 & 1, where);
}

static const struct d_type *import_enum(struct d_compiler *compiler, const struct d_btf_type *btf,
                                        struct d_location where)
{
    const struct d_type *base = integer_type(compiler, btf->size_or_type, btf->flag, where);
    if (!base || base->kind != D_TYPE_INTEGER)
        return base;
    struct d_type *type = d_tagged_type(compiler, D_TAG_ENUM, btf->name);
    struct d_enumerator *enumerators = d_allocate(compiler, btf->count, sizeof(*enumerators));
    if (!type || !enumerators)
        return NULL;
    size_t stride = btf->kind == D_BTF_ENUM ? 2 : 3;
    for (uint32_t i = 0; i < btf->count; i++) {
        uint64_t value = d_btf_word(btf->words, i * stride + 1);
        if (stride == 3)
            value |= (uint64_t)d_btf_word(btf->words, i * stride + 2) << 32;
        enumerators[i].name =
            d_btf_string(&compiler->kernel->btf, d_btf_word(btf->words, i * stride));
        enumerators[i].value = (int64_t)d_type_wrap(base, value);
    }
    type->size = type->alignment = base->size;
    type->is_signed = base->is_signed;
    type->enumerators = enumerators;
    type->enumerator_count = btf->count;
    return type;
}

/* The kernel's first struct of a name is what the program means by that name, unless it has its
 * own. */
static const struct d_type *import_record(struct d_compiler *compiler, uint32_t id,
                                          const struct d_btf_type *btf)
{
    bool is_forward = btf->kind == D_BTF_FORWARD;
    enum d_tag_kind kind =
        (is_forward ? btf->flag : btf->kind == D_BTF_UNION) ? D_TAG_UNION : D_TAG_STRUCT;
    struct d_name *name = NULL;
    if (*btf->name &&
        (is_forward || d_btf_find(&compiler->kernel->btf, btf->kind, btf->name) == id))
        name = d_name_for(compiler, btf->name);
    struct d_type *type = name ? name->tags[kind] : NULL;
    if (!type || (type->is_complete && !type->kernel_id))
        type = d_tagged_type(compiler, kind, btf->name);
    if (name && !name->tags[kind])
        name->tags[kind] = type;
    if (type && !is_forward)
        type->kernel_id = id;
    return type;
}

static const struct d_type *convert(struct d_compiler *compiler, uint32_t id,
                                    struct d_location where)
{
    struct d_btf_type btf = d_btf_get(&compiler->kernel->btf, id);
    switch (btf.kind) {
    case D_BTF_INT:
        return import_integer(compiler, &btf, where);
    case D_BTF_POINTER:
        return d_pointer_to(compiler, import(compiler, btf.size_or_type, where));
    case D_BTF_ARRAY:
        return d_array_of(compiler, import(compiler, d_btf_word(btf.words, 0), where),
                          d_btf_word(btf.words, 2), where);
    case D_BTF_STRUCT:
    case D_BTF_UNION:
    case D_BTF_FORWARD:
        return import_record(compiler, id, &btf);
    case D_BTF_ENUM:
    case D_BTF_ENUM64:
        return import_enum(compiler, &btf, where);
    case D_BTF_TYPEDEF:
        return d_alias_of(compiler, import(compiler, btf.size_or_type, where), btf.name);
    case D_BTF_VOLATILE:
    case D_BTF_CONST:
    case D_BTF_RESTRICT:
    case D_BTF_TYPE_TAG:
        return import(compiler, btf.size_or_type, where);
    case D_BTF_PROTOTYPE:
        return d_basic(compiler, D_FUNCTION);
    case D_BTF_FLOAT:
        return d_basic(compiler, btf.size_or_type == 4   ? D_FLOAT
                                 : btf.size_or_type == 8 ? D_DOUBLE
                                                         : D_LONG_DOUBLE);
    default:
        return d_basic(compiler, D_VOID);
    }
}

static const struct d_type *import(struct d_compiler *compiler, uint32_t id,
                                   struct d_location where)
{
    const struct map_entry *known = map_find(&compiler->kernel->imported, id);
    if (known)
        return known->pointer;
    if (!d_step(compiler, where) || !d_enter(compiler, where))
        return NULL;
    const struct d_type *type = convert(compiler, id, where);
    d_leave(compiler);
    return remember(compiler, id, type) ? type : NULL;
}

/* A bit-field is read through a value of its own type, which a packed struct may leave unaligned.
 */
static bool place_member(struct d_member *member, uint32_t bit, uint32_t width,
                         uint32_t record_size)
{
    uint32_t size = member->type->size;
    member->offset = bit / 8;
    if (width > 0) {
        if (member->type->kind != D_TYPE_INTEGER || size > record_size)
            return false;
        if (bit % (8 * size) + width <= 8 * size)
            member->offset -= member->offset % size;
        member->offset = MIN_OF(member->offset, record_size - size);
        if (bit - 8 * member->offset + width > 8 * size)
            return false;
        member->bit_offset = (uint8_t)(bit - 8 * member->offset);
        member->bit_width = (uint8_t)width;
    }
    return (uint64_t)member->offset + size <= record_size &&
           member->type->depth < D_MAX_TYPE_DEPTH &&
           (*member->name || d_type_is_record(member->type));
}

/* A member that does not fit where it is said to be is left out. */
static void import_members(struct d_compiler *compiler, struct d_type *type,
                           struct d_location where)
{
    struct d_btf_type btf = d_btf_get(&compiler->kernel->btf, type->kernel_id);
    struct d_member *members = d_allocate(compiler, btf.count, sizeof(*members));
    uint32_t count = 0;
    type->alignment = 1;
    for (size_t i = 0; members && i < btf.count && d_step(compiler, where); i++) {
        struct d_member member = {
            .name = d_btf_string(&compiler->kernel->btf, d_btf_word(btf.words, 3 * i)),
            .type = import(compiler, d_btf_word(btf.words, 3 * i + 1), where)};
        uint32_t position = d_btf_word(btf.words, 3 * i + 2);
        if (!member.type || compiler->failed)
            return;
        if (!d_type_complete(compiler, member.type, where) ||
            !place_member(&member, btf.flag ? position & 0xffffff : position,
                          btf.flag ? position >> 24 : 0, btf.size_or_type))
            continue;
        members[count++] = member;
        type->alignment = MAX_OF(type->alignment, member.type->alignment);
        type->depth = MAX_OF(type->depth, member.type->depth + 1);
    }
    type->members = members;
    type->member_count = count;
    type->size = btf.size_or_type;
    type->is_complete = !compiler->failed && type->size <= D_MAX_TYPE_SIZE;
}

void d_kernel_complete(struct d_compiler *compiler, struct d_type *type, struct d_location where)
{
    const struct d_btf *btf = compiler->failed ? NULL : open_btf(compiler);
    const char *tag = strchr(type->name, ' ');
    if (btf && !type->kernel_id && tag) {
        uint32_t id =
            d_btf_find(btf, type->kind == D_TYPE_STRUCT ? D_BTF_STRUCT : D_BTF_UNION, tag + 1);
        if (id && remember(compiler, id, type))
            type->kernel_id = id;
    }
    if (btf && type->kernel_id && d_enter(compiler, where)) {
        import_members(compiler, type, where);
        d_leave(compiler);
    }
}

const struct d_type *d_kernel_typedef(struct d_compiler *compiler, struct d_name *name,
                                      struct d_location where)
{
    const struct d_btf *btf = name->type || compiler->failed ? NULL : open_btf(compiler);
    uint32_t id = btf ? d_btf_find(btf, D_BTF_TYPEDEF, name->text) : 0;
    if (id) {
        name->type = import(compiler, id, where);
        name->is_standard_type = true;
    }
    return name->type;
}
