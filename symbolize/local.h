/* Function names from this machine's files, for a recording that has only addresses. */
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

/* Takes NULL. */
void local_names_close(struct local_names *names);

#endif
