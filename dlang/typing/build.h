/* Makes and compares types. */
#ifndef DLANG_TYPING_BUILD_H
#define DLANG_TYPING_BUILD_H

#include "dlang/compiler.h"

bool d_types_start(struct d_compiler *compiler);

static inline const struct d_type *d_basic(struct d_compiler *compiler, enum d_basic_type which)
{
    return &compiler->basic[which];
}

const struct d_type *d_pointer_to(struct d_compiler *compiler, const struct d_type *target);
const struct d_type *d_array_of(struct d_compiler *compiler, const struct d_type *element,
                                uint64_t count, struct d_location where);

/* What a typedef means: a renamed copy of an integer, and any other type itself. */
const struct d_type *d_alias_of(struct d_compiler *compiler, const struct d_type *type,
                                const char *name);

/* A struct or union without members yet, or an enum without enumerators. `tag` may be "". */
struct d_type *d_tagged_type(struct d_compiler *compiler, enum d_tag_kind kind, const char *tag);

/* Whether the type has a size and members, after looking for them among the kernel's types. */
bool d_type_complete(struct d_compiler *compiler, const struct d_type *type,
                     struct d_location where);

/* Looks inside anonymous members too; the offset in `found` is from the start of `record`. */
bool d_type_find_member(struct d_compiler *compiler, const struct d_type *record, const char *name,
                        struct d_location where, struct d_member *found);

/* Equal but for typedef names. */
bool d_types_equal(const struct d_type *a, const struct d_type *b);

/* C's integer promotion, and its usual arithmetic conversions. */
const struct d_type *d_type_promoted(struct d_compiler *compiler, const struct d_type *type);
const struct d_type *d_type_common(struct d_compiler *compiler, const struct d_type *a,
                                   const struct d_type *b);

/* A string, or an array of characters or a pointer to them. */
bool d_type_is_text(const struct d_type *type);

/* Unlike an array of unsigned char, which may as well be an address or a hash. */
bool d_type_is_char_array(const struct d_type *type);

#endif
