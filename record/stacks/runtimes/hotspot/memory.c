#include "record/stacks/runtimes/hotspot/memory.h"

#include <string.h>
#include <unistd.h>

#include "base/hash.h"

/* Only the memory of a process that has ended reads as empty. */
bool process_memory_read_afresh(void *context, uint64_t address, void *bytes, size_t size)
{
    struct process_memory *memory = context;
    ssize_t count = size > 0 ? pread(memory->fd, bytes, size, (off_t)address) : 0;
    memory->is_gone |= count == 0 && size > 0;
    return count == (ssize_t)size;
}

bool process_memory_read(void *context, uint64_t address, void *bytes, size_t size)
{
    struct process_memory *memory = context;
    uint64_t offset = address % MEMORY_BLOCK_SIZE, start = address - offset;
    uint64_t end = start + MEMORY_BLOCK_SIZE, slot = hash_integer(start) % MEMORY_BLOCK_COUNT;
    if (size > MEMORY_BLOCK_SIZE - offset || end == 0)
        return process_memory_read_afresh(memory, address, bytes, size);
    if (memory->ends[slot] != end) {
        memory->ends[slot] = 0;
        if (!process_memory_read_afresh(memory, start, memory->blocks[slot], MEMORY_BLOCK_SIZE))
            return false;
        memory->ends[slot] = end;
    }
    memcpy(bytes, memory->blocks[slot] + offset, size);
    return true;
}

void process_memory_renew(struct process_memory *memory)
{
    memset(memory->ends, 0, sizeof memory->ends);
}
