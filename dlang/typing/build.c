#include "dlang/typing/build.h"

#include <inttypes.h>

#include "dlang/typing/kernel.h"

#define SIZED(kind_, name_, size_) \
    .kind = (kind_), .name = (name_), .size = (size_), .alignment = (size_), .is_complete = true
#define INTEGER(name, size, sign) SIZED(D_TYPE_INTEGER, name, size), .is_signed = (sign)
#define HANDLE(kind, name) [D_FIRST_HANDLE + (kind)-D_TYPE_STACK] = {SIZED(kind, name, 8)}

static const struct d_type basic_types[D_BASIC_COUNT] = {
    [D_VOID] = {.kind = D_TYPE_VOID, .name = "void"},
    [D_CHAR] = {INTEGER("char", 1, true), .is_character = true},
    [D_SIGNED_CHAR] = {INTEGER("signed char", 1, true), .is_character = true},
    [D_UNSIGNED_CHAR] = {INTEGER("unsigned char", 1, false), .is_character = true},
    [D_SHORT] = {INTEGER("short", 2, true)},
    [D_UNSIGNED_SHORT] = {INTEGER("unsigned short", 2, false)},
    [D_INT] = {INTEGER("int", 4, true)},
    [D_UNSIGNED_INT] = {INTEGER("unsigned int", 4, false)},
    [D_LONG] = {INTEGER("long", 8, true)},
    [D_UNSIGNED_LONG] = {INTEGER("unsigned long", 8, false)},
    [D_LONG_LONG] = {INTEGER("long long", 8, true), .rank = 1},
    [D_UNSIGNED_LONG_LONG] = {INTEGER("unsigned long long", 8, false), .rank = 1},
    [D_BOOL] = {INTEGER("_Bool", 1, false)},
    [D_FLOAT] = {SIZED(D_TYPE_FLOAT, "float", 4)},
    [D_DOUBLE] = {SIZED(D_TYPE_FLOAT, "double", 8)},
    [D_LONG_DOUBLE] = {SIZED(D_TYPE_FLOAT, "long double", 16)},
    [D_STRING] = {SIZED(D_TYPE_STRING, "string", 1)},
    [D_FUNCTION] = {.kind = D_TYPE_FUNCTION, .name = "function"},
    [D_AGGREGATION_NAME] = {.kind = D_TYPE_VOID, .name = "aggregation"},
    [D_TRANSLATED_POINTER] = {.kind = D_TYPE_VOID, .name = "pointer to translated data"},
    HANDLE(D_TYPE_STACK, "stack"),
    HANDLE(D_TYPE_USER_STACK, "user stack"),
    HANDLE(D_TYPE_SYMBOL, "symbol"),
    HANDLE(D_TYPE_MODULE, "module"),
    HANDLE(D_TYPE_USER_SYMBOL, "user symbol"),
    HANDLE(D_TYPE_USER_MODULE, "user module"),
    HANDLE(D_TYPE_USER_ADDRESS, "user address"),
};

static const char *const handle_names[D_BASIC_COUNT - D_FIRST_HANDLE] = {
    "_stack", "_ustack", "_symaddr", "_modaddr", "_usymaddr", "_umodaddr", "_uaddr",
};

static bool name_type(struct d_compiler *compiler, const char *text, size_t basic)
{
    struct d_name *name = d_name_for(compiler, text);
    if (name) {
        name->type = &compiler->basic[basic];
        name->is_standard_type = true;
    }
    return name != NULL;
}

bool d_types_start(struct d_compiler *compiler)
{
    memcpy(compiler->basic, basic_types, sizeof(basic_types));
    compiler->basic[D_STRING].size = (uint32_t)d_option(compiler, D_OPTION_STRSIZE);
    for (size_t i = 0; i < COUNT_OF(handle_names); i++) {
        if (!name_type(compiler, handle_names[i], D_FIRST_HANDLE + i))
            return false;
    }
    return name_type(compiler, "_Bool", D_BOOL);
}

static struct d_type *keep_type(struct d_compiler *compiler, struct d_type type)
{
    return type.name ? d_keep(compiler, &type, sizeof(type)) : NULL;
}

/* Names are cut short, so that a long chain of derived types takes memory in step with it. */
const struct d_type *d_pointer_to(struct d_compiler *compiler, const struct d_type *target)
{
    if (!target || target->pointer)
        return target ? target->pointer : NULL;
    const char *name =
        d_print(compiler, "%.200s%s*", target->name, target->kind == D_TYPE_POINTER ? "" : " ");
    struct d_type pointer = {SIZED(D_TYPE_POINTER, name, 8), .target = target};
    ((struct d_type *)target)->pointer = keep_type(compiler, pointer);
    return target->pointer;
}

/* One that is too large to be a value stays incomplete: only the kernel can hold it. */
const struct d_type *d_array_of(struct d_compiler *compiler, const struct d_type *element,
                                uint64_t count, struct d_location where)
{
    if (!element)
        return NULL;
    if (!d_type_complete(compiler, element, where))
        return d_fail(compiler, where, "D_DECL_INCOMPLETE",
                      "an array cannot hold %s, which has no size", element->name);
    if (count > INT32_MAX || count * element->size > INT32_MAX)
        return d_fail(compiler, where, "D_DECL_ARRBIG", "an array may take at most %d bytes",
                      D_MAX_TYPE_SIZE);
    if (element->depth >= D_MAX_TYPE_DEPTH)
        return d_fail(compiler, where, "D_NESTING", "types may nest at most %d levels deep",
                      D_MAX_TYPE_DEPTH);
    int stem = (int)MIN_OF(strcspn(element->name, "["), 200);
    const char *gap = element->kind == D_TYPE_ARRAY ? "" : " ";
    struct d_type array = {
        .kind = D_TYPE_ARRAY,
        .name = d_print(compiler, "%.*s%s[%" PRIu64 "]%.200s", stem, element->name, gap, count,
                        element->name + stem),
        .size = (uint32_t)count * element->size,
        .alignment = element->alignment,
        .is_complete = count * element->size <= D_MAX_TYPE_SIZE,
        .target = element,
        .element_count = (uint32_t)count,
        .depth = element->depth + 1,
    };
    return keep_type(compiler, array);
}

const struct d_type *d_alias_of(struct d_compiler *compiler, const struct d_type *type,
                                const char *name)
{
    if (!type)
        return NULL;
    if (d_type_is_record(type) && strchr(type->name, '{'))
        ((struct d_type *)type)->name = name;
    if (type->kind != D_TYPE_INTEGER)
        return type;
    struct d_type alias = *type;
    alias.name = name;
    alias.pointer = NULL;
    return keep_type(compiler, alias);
}

struct d_type *d_tagged_type(struct d_compiler *compiler, enum d_tag_kind kind, const char *tag)
{
    static const char *const keywords[] = {"struct", "union", "enum"};
    struct d_type type = {.kind = kind == D_TAG_STRUCT ? D_TYPE_STRUCT : D_TYPE_UNION};
    if (kind == D_TAG_ENUM)
        type = basic_types[D_INT];
    type.name = d_print(compiler, "%s %s", keywords[kind], *tag ? tag : "{...}");
    return keep_type(compiler, type);
}

bool d_type_complete(struct d_compiler *compiler, const struct d_type *type,
                     struct d_location where)
{
    if (!type->is_complete && d_type_is_record(type))
        d_kernel_complete(compiler, (struct d_type *)type, where);
    return type->is_complete;
}

bool d_type_find_member(struct d_compiler *compiler, const struct d_type *record, const char *name,
                        struct d_location where, struct d_member *found)
{
    for (uint32_t i = 0; i < record->member_count; i++) {
        const struct d_member *member = &record->members[i];
        if (strcmp(member->name, name) == 0) {
            *found = *member;
            return true;
        }
        if (!*member->name && d_step(compiler, where) &&
            d_type_find_member(compiler, member->type, name, where, found)) {
            found->offset += member->offset;
            return true;
        }
    }
    return false;
}

bool d_types_equal(const struct d_type *a, const struct d_type *b)
{
    while (a != b && a->kind == b->kind && a->target && a->element_count == b->element_count) {
        a = a->target;
        b = b->target;
    }
    if (a == b)
        return true;
    return a->kind == D_TYPE_INTEGER && b->kind == D_TYPE_INTEGER && a->size == b->size &&
           a->is_signed == b->is_signed;
}

const struct d_type *d_type_promoted(struct d_compiler *compiler, const struct d_type *type)
{
    if (type->size < 4)
        return d_basic(compiler, D_INT);
    if (type->enumerator_count > 0 && type->size == 4)
        return d_basic(compiler, type->is_signed ? D_INT : D_UNSIGNED_INT);
    return type;
}

const struct d_type *d_type_common(struct d_compiler *compiler, const struct d_type *a,
                                   const struct d_type *b)
{
    a = d_type_promoted(compiler, a);
    b = d_type_promoted(compiler, b);
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    if (a->is_signed != b->is_signed)
        return a->is_signed ? b : a;
    return b->rank > a->rank ? b : a;
}

bool d_type_is_text(const struct d_type *type)
{
    return type->kind == D_TYPE_STRING || (type->target && type->target->is_character);
}

bool d_type_is_char_array(const struct d_type *type)
{
    return type->kind == D_TYPE_ARRAY && type->target->is_character && type->target->is_signed;
}
