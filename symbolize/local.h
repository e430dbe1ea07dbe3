/* Function names and unwind rules from this machine's files, for a recording that has neither. */
#ifndef SYMBOLIZE_LOCAL_H
#define SYMBOLIZE_LOCAL_H

#include "base/buffer.h"
#include "format/model.h"

struct local_names;

/*
 * Looks for the file at its path under `root`, which may be NULL, and then in perf's cache. NULL if
 * neither has its build. Fills in the file's code segments.
 */
struct local_names *local_names_of_file(const char *root, struct capture_file *file);

/*
 * From a copy of /proc/kallsyms, or with a NULL `path` from the running kernel. It may be of
 * another boot: the recorded kernel had the symbol `anchor` at `address`.
 */
struct local_names *local_names_of_kernel(const char *path, const char *anchor, uint64_t address);

struct local_function {
    uint64_t start, size;
    struct buffer name; /* the caller frees it */
};

/* `place` is an offset in a file, or an address in the recorded kernel's `module`. */
bool local_names_find(struct local_names *names, const char *module, uint64_t place,
                      struct local_function *function);

/* A thread's user registers and the top of its stack, as perf samples them. */
struct local_sample {
    const char *architecture; /* as uname gives it */
    bool is_32_bit;
    uint64_t registers[64]; /* by perf's numbers */
    const void *stack;
    size_t stack_size;

    /* False if the address is not executable. `*names` is NULL where there is no file to read. */
    bool (*locate)(void *context, uint64_t address, struct local_names **names, uint64_t *offset);
    void *context;
};

/* Takes NULL. */
bool local_can_unwind(const char *architecture);

/* As unwind() in symbolize/unwind/unwind.h, for an architecture that can be unwound. */
enum capture_stack_end local_unwind(const struct local_sample *sample,
                                    uint64_t addresses[CAPTURE_MAX_FRAMES], uint32_t *depth);

/* Takes NULL. */
void local_names_close(struct local_names *names);

#endif
