/* Compiles D against a small made-up kernel, and shows the tree as text. */
#ifndef TESTS_SUPPORT_COMPILING_H
#define TESTS_SUPPORT_COMPILING_H

#include "dlang/compile.h"

/*
 * The probes are io:::start (bufinfo_t *, devinfo_t *), syscall:vmlinux:read:entry and
 * :write:entry, sdt:::wake (struct task_struct *, string), and fbt:vmlinux:f:entry (int) and
 * :g:entry (char *). The only kernel variables are `jiffies and `mystery.
 */
struct compiling {
    struct buffer btf; /* the kernel's types; none while it is empty */
    unsigned btf_requests;
    struct buffer notes;
    struct error error;
    struct d_program *program;
};

/*
 * Appends this as BTF:
 *
 *     typedef unsigned int u32;
 *     enum mood { CALM, CROSS = 5 };
 *     struct file { long position; };
 *     struct mm_struct { long total_vm; struct file *exe_file; };
 *     struct task_struct {
 *         int pid; char comm[16]; struct mm_struct *mm; const struct task_struct *parent;
 *         union { u32 flags; enum mood mood; }; u32 low : 3, high : 9;
 *     };
 */
void compiling_add_kernel_types(struct buffer *btf);

/* Compiles with -x errtags, as a capture's program would be. Frees the previous program. */
bool compiling_run(struct compiling *compiling, const char *text, size_t size);
void compiling_free(struct compiling *compiling);

/* Such as "(+ (arg0) 1)". */
void compiling_show(const struct d_node *node, struct buffer *out);

/* What a tree breaks of the promises in dlang/tree.h, or NULL. */
const char *compiling_find_flaw(const struct d_program *program);

#endif
