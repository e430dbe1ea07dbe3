/* Where a value lies when an x86 thread stands at an instruction. */
#ifndef SYMBOLIZE_PROBES_OPERAND_H
#define SYMBOLIZE_PROBES_OPERAND_H

#include "symbolize/text.h"

enum x86_register {
    X86_NONE,
    X86_AX,
    X86_CX,
    X86_DX,
    X86_BX,
    X86_SP,
    X86_BP,
    X86_SI,
    X86_DI,
    X86_R8,              /* and so on up to r15 */
    X86_IP = X86_R8 + 8, /* the address of the instruction itself */
    X86_REGISTER_COUNT,
};

enum operand_kind {
    OPERAND_UNKNOWN,
    OPERAND_VALUE,  /* base + (index << scale) + displacement, then >> shift */
    OPERAND_MEMORY, /* what lies at that address */
};

/* It has no padding, so equal operands have equal bytes. */
struct usdt_operand {
    int64_t displacement;
    uint8_t kind; /* enum operand_kind */
    uint8_t size; /* 1, 2, 4 or 8 bytes */
    uint8_t base, index;
    uint8_t scale, shift;
    bool is_signed;
    bool is_narrow; /* its address is cut to 32 bits */
};

struct operand_scope {
    uint64_t address; /* of the instruction, at link time */
    bool is_32_bit;
    /* Gives a symbol's link-time address, or false. */
    bool (*find_symbol)(void *context, struct text_cursor name, uint64_t *address);
    void *context;
};

/* One argument of a USDT note, such as "-4@8(%rbp,%rax,4)". What is not understood is unknown. */
struct usdt_operand operand_parse(struct text_cursor text, const struct operand_scope *scope);

/* The register of which "eax" or "r8b" is the low part, or X86_NONE. */
enum x86_register operand_find_register(struct text_cursor name);

#endif
