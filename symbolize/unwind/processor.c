#include "symbolize/unwind/processor.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"

/* The words of struct pt_regs on x86-64, where 32-bit threads are saved too. */
enum saved_word {
    R15,
    R14,
    R13,
    R12,
    BP,
    BX,
    R11,
    R10,
    R9,
    R8,
    AX,
    CX,
    DX,
    SI,
    DI,
    ORIGINAL_AX,
    IP,
    CS,
    FLAGS,
    SP,
};

enum {
    CODE_SEGMENT_32_BIT = 0x23
};

/* The length of "call *operand" (ff /2), given the two bytes after the opcode; 0 if it is none. */
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
    static const size_t displacement[] = {0, 1, 4, 0};
    unsigned mode = modrm >> 6, base = modrm & 7U;
    if ((modrm >> 3 & 7) != 2)
        return 0;
    bool has_sib = mode != 3 && base == 4;
    bool is_absolute = mode == 0 && (has_sib ? sib & 7U : base) == 5;
    return 2 + has_sib + (is_absolute ? 4 : displacement[mode]);
}

static enum call_kind x86_call_ending(const uint8_t code[PROCESSOR_CALL_SIZE], int64_t *distance)
{
    const uint8_t *end = code + PROCESSOR_CALL_SIZE;
    if (end[-5] == 0xe8) {
        int32_t relative;
        memcpy(&relative, end - 4, sizeof relative);
        *distance = relative;
        return CALL_DIRECT;
    }
    if ((end[-2] == 0x0f && end[-1] == 0x05) || (end[-2] == 0xcd && end[-1] == 0x80))
        return CALL_SYSTEM;
    for (size_t size = 2; size <= PROCESSOR_CALL_SIZE; size++) {
        const uint8_t *start = end - size;
        if (start[0] == 0xff && indirect_call_size(start[1], size > 2 ? start[2] : 0) == size)
            return CALL_INDIRECT;
    }
    return CALL_NONE;
}

#ifdef __aarch64__
static enum call_kind arm64_call_ending(const uint8_t code[PROCESSOR_CALL_SIZE], int64_t *distance)
{
    uint32_t word;
    memcpy(&word, code + PROCESSOR_CALL_SIZE - sizeof word, sizeof word);
    if (word >> 26 == 0x25) { /* bl counts words from its own start */
        *distance = (int32_t)(word << 6) / 16 - (int64_t)sizeof word;
        return CALL_DIRECT;
    }
    if (word == 0xd4000001) /* svc 0 */
        return CALL_SYSTEM;
    return (word & 0xfffffc1f) == 0xd63f0000 ? CALL_INDIRECT : CALL_NONE; /* blr */
}
#endif

static const struct processor processors[] = {
#ifdef __aarch64__
    {
        .elf_machine = EM_AARCH64,
        .word_size = 8,
        .register_count = 33,
        .stack_pointer = 31,
        .frame_pointer = 29,
        .program_counter = 32,
        .link_register = 30,
        .signature_bits = UINT64_MAX << 48,
        .preserved = 0x7ffU << 19,
        .saved_word = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
        .perf_number = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                        17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
        .call_ending = arm64_call_ending,
    },
#endif
    {
        .elf_machine = EM_X86_64,
        .word_size = 8,
        .register_count = 17,
        .stack_pointer = 7,
        .frame_pointer = 6,
        .program_counter = 16,
        .preserved = 1U << 3 | 1U << 6 | 0xfU << 12,
        .saved_word = {AX, DX, CX, BX, SI, DI, BP, SP, R8, R9, R10, R11, R12, R13, R14, R15, IP},
        .perf_number = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
        .call_ending = x86_call_ending,
    },
    {
        .elf_machine = EM_386,
        .word_size = 4,
        .register_count = 9,
        .stack_pointer = 4,
        .frame_pointer = 5,
        .program_counter = 8,
        .preserved = 1U << 3 | 7U << 5,
        .saved_word = {AX, CX, DX, BX, SP, BP, SI, DI, IP},
        .perf_number = {0, 2, 3, 1, 7, 6, 4, 5, 8},
        .call_ending = x86_call_ending,
    },
};

const struct processor *processor_for_elf(uint16_t elf_machine)
{
    for (size_t i = 0; i < COUNT_OF(processors); i++)
        if (processors[i].elf_machine == elf_machine)
            return &processors[i];
    return NULL;
}

const struct processor *processor_for_registers(const uint64_t saved[PROCESSOR_SAVED_WORDS])
{
#ifdef __aarch64__
    (void)saved;
    return processor_for_elf(EM_AARCH64);
#else
    return processor_for_elf((uint16_t)saved[CS] == CODE_SEGMENT_32_BIT ? EM_386 : EM_X86_64);
#endif
}
