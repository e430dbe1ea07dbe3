/* All that the unwinder knows about a processor. Registers go by their DWARF numbers. */
#ifndef SYMBOLIZE_UNWIND_PROCESSOR_H
#define SYMBOLIZE_UNWIND_PROCESSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A recorder meets only its own machine's programs, so it has room for only their registers. */
enum {
#ifdef __aarch64__
    PROCESSOR_MAX_REGISTERS = 33,
    PROCESSOR_SAVED_WORDS = 34,
#else
    PROCESSOR_MAX_REGISTERS = 17,
    PROCESSOR_SAVED_WORDS = 21, /* 64-bit words in the kernel's struct pt_regs */
#endif
    PROCESSOR_RED_ZONE = 128, /* bytes below the stack pointer that may hold saved registers */
    PROCESSOR_CALL_SIZE = 7,  /* the longest call instruction */
};

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT,
    CALL_SYSTEM,
};

struct processor {
    uint16_t elf_machine;
    uint8_t word_size;
    uint8_t register_count;
    uint8_t stack_pointer, frame_pointer, program_counter;
    uint8_t link_register;   /* where a call leaves its return address; 0 if that is the stack */
    uint64_t signature_bits; /* of a return address: they may hold its authentication code */
    uint64_t preserved;      /* a bit for each register that a function must give back unchanged */
    uint8_t saved_word[PROCESSOR_MAX_REGISTERS];  /* each register's place in struct pt_regs */
    uint8_t perf_number[PROCESSOR_MAX_REGISTERS]; /* and its bit in perf's sample_regs_user */

    /* The call that ends where `code` does. A direct one goes `distance` bytes from there. */
    enum call_kind (*call_ending)(const uint8_t code[PROCESSOR_CALL_SIZE], int64_t *distance);
};

/* NULL for a processor that we cannot unwind. */
const struct processor *processor_for_elf(uint16_t elf_machine);

/* The processor mode of the thread whose user registers the kernel saved here. */
const struct processor *processor_for_registers(const uint64_t saved[PROCESSOR_SAVED_WORDS]);

#endif
