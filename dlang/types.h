/*
 * The types of a compiled program. They belong to the program and never change after it is built.
 *
 * Layout is that of LP64, little-endian C. Typedefs and qualifiers are already looked through, and
 * an enum is an integer with enumerators.
 *
 * A scalar (integer or pointer) is held in 64 bits, always sign- or zero-extended from its size.
 */
#ifndef DLANG_TYPES_H
#define DLANG_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum d_type_kind {
    D_TYPE_VOID,
    D_TYPE_INTEGER,
    D_TYPE_POINTER,
    D_TYPE_STRING, /* `size` is strsize; a value holds at most that many characters */
    D_TYPE_ARRAY,
    D_TYPE_STRUCT,
    D_TYPE_UNION,
    D_TYPE_FLOAT,    /* can be declared, measured and printed; no node has it */
    D_TYPE_FUNCTION, /* only behind a pointer */

    /* Handles of 8 bytes. They can be printed, used as keys and kept in variables. */
    D_TYPE_STACK,        /* stack() */
    D_TYPE_USER_STACK,   /* ustack(), jstack() */
    D_TYPE_SYMBOL,       /* sym(), func() */
    D_TYPE_MODULE,       /* mod() */
    D_TYPE_USER_SYMBOL,  /* usym(), ufunc() */
    D_TYPE_USER_MODULE,  /* umod() */
    D_TYPE_USER_ADDRESS, /* uaddr() */
};

struct d_member {
    const char *name; /* "" for an anonymous struct or union */
    const struct d_type *type;
    uint32_t offset;    /* in bytes */
    uint8_t bit_offset; /* of a bit-field, from the lowest bit of the `type` at `offset` */
    uint8_t bit_width;  /* 0 unless a bit-field */
};

struct d_enumerator {
    const char *name;
    int64_t value;
};

struct d_type {
    enum d_type_kind kind;
    const char *name; /* as D spells it: "pid_t", "struct file *", "char [16]" */
    uint32_t size, alignment;
    bool is_signed;
    bool is_character; /* char, signed char or unsigned char */
    bool is_complete;  /* false for void and for a struct that was only named */
    bool is_recorded;  /* a standard struct such as bufinfo_t, whose members are facts */

    const struct d_type *target; /* what a pointer points to; an array's element */
    uint32_t element_count;

    /* Those of a kernel type are present once the program has a value of that type. */
    const struct d_member *members;
    uint32_t member_count;
    const struct d_enumerator *enumerators;
    uint32_t enumerator_count;

    /* For the compiler alone. */
    uint32_t kernel_id; /* in the BTF, or 0 */
    uint32_t depth;     /* of nesting by value */
    uint8_t rank;       /* among integers of one size: long long is above long */
    const struct d_type *pointer;
};

static inline bool d_type_is_scalar(const struct d_type *type)
{
    return type->kind == D_TYPE_INTEGER || type->kind == D_TYPE_POINTER;
}

static inline bool d_type_is_record(const struct d_type *type)
{
    return type->kind == D_TYPE_STRUCT || type->kind == D_TYPE_UNION;
}

/* A run of bytes rather than a number. */
static inline bool d_type_is_block(const struct d_type *type)
{
    return type->kind == D_TYPE_STRING || type->kind == D_TYPE_ARRAY || d_type_is_record(type);
}

static inline bool d_type_is_handle(const struct d_type *type)
{
    return type->kind >= D_TYPE_STACK;
}

/* Cuts `value` to the size of a scalar type and extends it to 64 bits again. */
static inline uint64_t d_type_wrap(const struct d_type *type, uint64_t value)
{
    if (type->size == 0 || type->size >= 8)
        return value;
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    value &= 2 * sign - 1;
    return type->is_signed ? (value ^ sign) - sign : value;
}

#endif
