/* With ELFUTILS=no, no names are found, and an import says so. */
#include "symbolize/local.h"

struct local_names *local_names_of_file(const char *root, struct capture_file *file)
{
    (void)root, (void)file;
    return NULL;
}

struct local_names *local_names_of_kernel(const char *path, const char *anchor, uint64_t address)
{
    (void)path, (void)anchor, (void)address;
    return NULL;
}

bool local_names_find(struct local_names *names, const char *module, uint64_t place,
                      struct local_function *function)
{
    (void)names, (void)module, (void)place, (void)function;
    return false;
}

bool local_can_unwind(const char *architecture)
{
    (void)architecture;
    return false;
}

enum capture_stack_end local_unwind(const struct local_sample *sample,
                                    uint64_t addresses[CAPTURE_MAX_FRAMES], uint32_t *depth)
{
    (void)sample, (void)addresses;
    *depth = 0;
    return STACK_BROKEN;
}

void local_names_close(struct local_names *names)
{
    (void)names;
}
