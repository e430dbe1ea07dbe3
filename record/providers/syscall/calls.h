/* Linux's system calls: their numbers and the types of their arguments. */
#ifndef RECORD_PROVIDERS_SYSCALL_CALLS_H
#define RECORD_PROVIDERS_SYSCALL_CALLS_H

#include <stddef.h>
#include <stdint.h>

enum {
    CALL_MAX_ARGUMENTS = 6
};

enum call_abi {
    ABI_X86_64,
    ABI_I386,
    ABI_ARM64,
    ABI_COUNT
};

enum call_argument {
    END,
    FD,
    PATH,
    BUFFER,
    POINTER,
    INT,
    UINT,
    LONG,
    ULONG,
    SIZE,
    OFFSET,
    MODE,
    PID,
    UID,
    GID,
    OFFSET64, /* a 32-bit process passes these last two in a pair of registers */
    MASK64,
};

struct system_call {
    const char *name;
    int16_t numbers[ABI_COUNT]; /* -1 where it does not exist */
    uint8_t arguments[CALL_MAX_ARGUMENTS];
};

extern const struct system_call calls[];
extern const size_t call_count;

#endif
