/* Reads BTF, the kernel's type format, trusting nothing in it. */
#ifndef DLANG_TYPING_BTF_H
#define DLANG_TYPING_BTF_H

#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

enum {
    D_BTF_MAGIC = 0x0001eb9f, /* with the version, 1, and no flags */
    D_BTF_HEADER_SIZE = 24,
};

enum d_btf_kind {
    D_BTF_VOID, /* also for an id that is out of range */
    D_BTF_INT,
    D_BTF_POINTER,
    D_BTF_ARRAY,
    D_BTF_STRUCT,
    D_BTF_UNION,
    D_BTF_ENUM,
    D_BTF_FORWARD,
    D_BTF_TYPEDEF,
    D_BTF_VOLATILE,
    D_BTF_CONST,
    D_BTF_RESTRICT,
    D_BTF_FUNCTION,
    D_BTF_PROTOTYPE,
    D_BTF_VARIABLE,
    D_BTF_SECTION,
    D_BTF_FLOAT,
    D_BTF_DECLARATION_TAG,
    D_BTF_TYPE_TAG,
    D_BTF_ENUM64,
    D_BTF_KIND_COUNT
};

struct d_btf {
    const uint8_t *types;
    const char *strings;
    uint32_t strings_size;
    VECTOR(uint32_t) offsets;  /* of each type, from id 1 */
    uint32_t *buckets, *chain; /* ids by the hash of their name */
    uint32_t bucket_mask;
};

struct d_btf_type {
    enum d_btf_kind kind;
    const char *name;
    bool flag;
    uint32_t count;        /* of members, enumerators or parameters */
    uint32_t size_or_type; /* by kind */
    const uint8_t *words;  /* what follows, all of it in bounds */
    uint32_t word_count;
};

/* The bytes must outlive the reader. Close it even if this fails. */
bool d_btf_open(struct d_btf *btf, const void *bytes, size_t size, struct error *error);
void d_btf_close(struct d_btf *btf);

struct d_btf_type d_btf_get(const struct d_btf *btf, uint32_t id);
uint32_t d_btf_word(const uint8_t *words, size_t index);
/* "" if it is out of bounds, very long, or not made of what C's names are. */
const char *d_btf_string(const struct d_btf *btf, uint32_t offset);

/* The first struct, union or typedef with the name, or 0. */
uint32_t d_btf_find(const struct d_btf *btf, enum d_btf_kind kind, const char *name);

#endif
