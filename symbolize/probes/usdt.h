/* The probes that <sys/sdt.h> leaves in a file: one note for each place where one fires. */
#ifndef SYMBOLIZE_PROBES_USDT_H
#define SYMBOLIZE_PROBES_USDT_H

#include "symbolize/binary.h"
#include "symbolize/probes/operand.h"

enum {
    USDT_MAX_ARGUMENTS = 12
};

/* Its text lasts as long as the note's bytes. Addresses are those of link time. */
struct usdt_note {
    const char *provider, *name, *arguments;
    uint64_t address;
    uint64_t semaphore; /* 0 for none */
    uint64_t base;      /* where .stapsdt.base was when the note was made */
};

/* False if it is cut short. */
bool usdt_parse_note(const void *bytes, size_t size, bool is_32_bit, struct usdt_note *note);

/* Visits the sound notes, with their addresses corrected for prelinking, until one gives false. */
bool usdt_each_note(const struct elf_file *file,
                    bool (*visit)(void *context, const struct usdt_note *note), void *context);

/* Returns how many there are. */
uint32_t usdt_parse_arguments(const char *text, const struct operand_scope *scope,
                              struct usdt_operand operands[USDT_MAX_ARGUMENTS]);

/* What the operands of a probe at `address` may refer to. */
struct operand_scope usdt_scope(struct binary *binary, uint64_t address);

#endif
