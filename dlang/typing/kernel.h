/*
 * The kernel's types, imported from BTF one at a time. A struct gets its members only when the
 * program looks inside it, and a program that never does leaves the BTF unread.
 */
#ifndef DLANG_TYPING_KERNEL_H
#define DLANG_TYPING_KERNEL_H

#include "dlang/compiler.h"
#include "dlang/typing/btf.h"

struct d_kernel_types {
    bool is_open;
    struct d_btf btf;
    struct map imported;  /* types by id */
    struct error absence; /* why it is not open */
};

/* Gives a struct or union its members, if the kernel has it. */
void d_kernel_complete(struct d_compiler *compiler, struct d_type *type, struct d_location where);

/* Defines the name as the kernel's typedef. NULL without a report if there is none. */
const struct d_type *d_kernel_typedef(struct d_compiler *compiler, struct d_name *name,
                                      struct d_location where);

/* Adds to the compiler's error why there are no kernel types, if there are none. */
void d_kernel_explain_absence(struct d_compiler *compiler);

void d_kernel_close(struct d_kernel_types *kernel);

#endif
