/* The functions of the running kernel, its modules and its BPF programs. */
#ifndef SYMBOLIZE_KALLSYMS_H
#define SYMBOLIZE_KALLSYMS_H

#include <stdio.h>

#include "base/error.h"
#include "base/interner.h"
#include "symbolize/symbol_table.h"

#define KALLSYMS_KERNEL "vmlinux"
#define KALLSYMS_BPF "bpf"

/* A stretch of one module's code. */
struct kernel_region {
    const char *module; /* KALLSYMS_KERNEL, KALLSYMS_BPF or a module's name */
    uint64_t start, end;
    uint64_t base; /* the module's lowest code address; 0 for BPF, whose programs come and go */
};

/* A zeroed one is empty. */
struct kallsyms {
    struct arena names;
    struct interner modules;
    struct symbol_table functions; /* empty if the kernel hides its addresses */
    VECTOR(struct kernel_region) regions;
};

/* Fills an empty `symbols` from the text of /proc/kallsyms. Malformed lines are skipped. */
bool kallsyms_parse(struct kallsyms *symbols, const char *text, size_t size, struct error *error);
bool kallsyms_load(struct kallsyms *symbols, struct error *error);

/* Reads on to the first symbol of that name, code or data. A hidden address is 0. */
bool kallsyms_find(FILE *file, const char *name, uint64_t *address);

const struct kernel_region *kallsyms_region_at(const struct kallsyms *symbols, uint64_t address);

void kallsyms_free(struct kallsyms *symbols);

#endif
