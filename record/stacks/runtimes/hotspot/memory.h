/*
 * Another process's memory. A read costs far more for the call than for its bytes, and a JVM's
 * structures are read a field at a time, so the blocks around them are kept for a moment.
 */
#ifndef RECORD_STACKS_RUNTIMES_HOTSPOT_MEMORY_H
#define RECORD_STACKS_RUNTIMES_HOTSPOT_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MEMORY_BLOCK_SIZE = 1024,
    MEMORY_BLOCK_COUNT = 128,
};

/* Set `fd` to an open /proc/PID/mem, and leave the rest zero. */
struct process_memory {
    int fd;
    atomic_bool is_gone;
    uint64_t ends[MEMORY_BLOCK_COUNT]; /* the address past each block, or 0 if it is empty */
    uint8_t blocks[MEMORY_BLOCK_COUNT][MEMORY_BLOCK_SIZE];
};

/* `context` is a struct process_memory. The first may give bytes as old as the last renewal. */
bool process_memory_read(void *context, uint64_t address, void *bytes, size_t size);
bool process_memory_read_afresh(void *context, uint64_t address, void *bytes, size_t size);

void process_memory_renew(struct process_memory *memory);

#endif
