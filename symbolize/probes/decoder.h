/* x86 instructions, as far as placing probes cares. Only the recorder links this, and capstone. */
#ifndef SYMBOLIZE_PROBES_DECODER_H
#define SYMBOLIZE_PROBES_DECODER_H

#include "symbolize/probes/operand.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,        /* to `target` */
    INSTRUCTION_BRANCH,      /* to `target` if `condition` holds */
    INSTRUCTION_INDIRECT,    /* a jump to `operand` */
    INSTRUCTION_ADDRESS,     /* puts the address `target` in a register */
    INSTRUCTION_VECTOR_LOAD, /* changes a vector register and nothing else */
};

struct instruction {
    uint64_t address, target;
    struct usdt_operand operand;
    enum instruction_kind kind;
    uint8_t size;
    uint8_t condition; /* the low four bits of the opcode */
    bool is_locked;
    bool takes_probe; /* the kernel can run it out of line */
};

struct decoder;

/* NULL when memory runs out. */
struct decoder *decoder_open(bool is_32_bit);
void decoder_close(struct decoder *decoder);

/* False if the bytes do not start with a whole instruction. */
bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
                  struct instruction *instruction);

#endif
