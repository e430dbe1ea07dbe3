/*
 * The table in .gopclntab, by which Go's runtime walks and names its own stacks, and which
 * stripping therefore leaves in. Addresses are link-time ones. Go 1.18 and later are read.
 */
#ifndef SYMBOLIZE_GO_TABLE_H
#define SYMBOLIZE_GO_TABLE_H

#include "symbolize/debug/source.h"
#include "symbolize/elf/symbols.h"

struct go_table;

/* NULL if the file has none that we can read. It reads all that it needs now. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_close(struct go_table *table);

/* As elf_each_symbol(). Also false when memory runs out. */
bool go_each_symbol(const struct go_table *table, elf_symbol_visitor *visit, void *context);

struct go_frame {
    const char *function;
    uint32_t size;     /* how far the stack pointer has moved since the function was entered */
    bool is_outermost; /* nothing called it */
    bool sets_stack_pointer; /* it is assembly, and `size` may not hold */
};

/* False outside Go code. */
bool go_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame);

/* As source_index_find(). */
size_t go_source_at(const struct go_table *table, uint64_t address,
                    struct source_level levels[SOURCE_MAX_LEVELS]);

#endif
