/* The BTF of the kernel and of each loaded module, for the providers that are made from it. */
#ifndef RECORD_KERNEL_MODULES_H
#define RECORD_KERNEL_MODULES_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"
#include "record/kernel/types.h"

struct kernel_module {
    const char *name; /* "vmlinux" comes first */
    struct btf *btf;
    uint32_t first_type, end_type; /* its own ids; a module's follow the kernel's */
    uint32_t first_number;         /* numbers the types of all modules in one sequence */
    int btf_fd;                    /* 0 until kernel_module_btf_fd() has looked for it */
    struct map type_names;
};

struct kernel_modules {
    VECTOR(struct kernel_module) list;
    struct arena arena;
};

/* A module whose BTF cannot be read is left out. */
struct kernel_modules *kernel_modules_open(struct kernel_types *kernel, struct error *error);
void kernel_modules_close(struct kernel_modules *modules);

/* What a program that attaches inside the module is loaded with: 0 for vmlinux, or -1,
 * as without CAP_SYS_ADMIN. */
int kernel_module_btf_fd(struct kernel_module *module);

struct value_type {
    const char *name; /* in D's syntax; NULL when memory runs out */
    uint32_t size;
    bool is_signed, is_pointer;
};

/* How D should see a value of this type. What only a module defines becomes `void *`. */
struct value_type kernel_module_type(struct kernel_modules *modules, struct kernel_module *module,
                                     uint32_t id);

#endif
