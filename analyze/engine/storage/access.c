#include "analyze/engine/storage/access.h"

#include "analyze/engine/storage/recorded.h"

static char *own_bytes(struct engine *engine, uint64_t address, uint64_t size)
{
    size_t room;
    char *bytes = memory_find(&engine->memory, address, &room);
    if (!bytes)
        fault_raise(engine, FAULT_BAD_ADDRESS, address);
    else if (size > room)
        fault_raise(engine, FAULT_BAD_SIZE, size);
    else
        return bytes;
    return NULL;
}

const char *access_read(struct engine *engine, const struct op *op, uint64_t address, uint64_t size)
{
    if (size == 0)
        return "";
    if (memory_region_of(address) == REGION_COUNT)
        return recorded_kernel_bytes(engine, op, address, size);
    return own_bytes(engine, address, size);
}

char *access_write(struct engine *engine, uint64_t address, uint64_t size)
{
    if (memory_region_of(address) < REGION_STRING)
        return own_bytes(engine, address, size);
    fault_raise(engine, FAULT_BAD_ADDRESS, address);
    return NULL;
}

bool access_copy(struct engine *engine, const struct op *op, uint64_t to, uint64_t from,
                 uint64_t size)
{
    if (size == 0)
        return true;
    char *target = access_write(engine, to, size);
    const char *source = target ? access_read(engine, op, from, size) : NULL;
    if (source)
        memmove(target, source, size);
    return source != NULL;
}

bool access_string(struct engine *engine, const struct op *op, uint64_t address, uint64_t most,
                   uint64_t *result)
{
    most = MIN_OF(most, engine->string_size);
    if (memory_region_of(address) == REGION_COUNT)
        return recorded_string(engine, op, FIELD_KERNEL_MEMORY, address, most, result);
    size_t room;
    const char *bytes = memory_find(&engine->memory, address, &room);
    if (!bytes)
        return fault_raise(engine, FAULT_BAD_ADDRESS, address);
    return engine_make_string(engine, (struct span){bytes, strnlen(bytes, MIN_OF(most, room))},
                              result);
}

bool access_allocate(struct engine *engine, enum region region, uint64_t size, uint64_t *result)
{
    uint64_t address = memory_allocate(&engine->memory, region, size);
    if (engine->memory.regions[region].failed)
        return fault_no_memory(engine);
    if (address == 0)
        return fault_raise(engine, FAULT_NO_SCRATCH, 0);
    *result = address;
    return true;
}
