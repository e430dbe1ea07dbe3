/* Finds the function that covers an address. A zeroed table is empty. */
#ifndef SYMBOLIZE_SYMBOL_TABLE_H
#define SYMBOLIZE_SYMBOL_TABLE_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

struct symbol {
    uint64_t start, size;
    const char *name; /* borrowed, and not always NUL-terminated at `name_length` */
    uint32_t name_length;
    uint16_t obscurity; /* of several names for one address, the least obscure is kept */
    bool is_open_ended; /* the size is only a bound: it ends where the next symbol starts */
    bool is_stub;       /* it jumps to the function of this name */
};

struct symbol_table {
    VECTOR(struct symbol) symbols;
};

/* False when memory runs out. */
bool symbol_table_add(struct symbol_table *table, const struct symbol *symbol);
/* Must follow the last addition. Chooses among aliases, and leaves no two symbols overlapping. */
void symbol_table_finish(struct symbol_table *table);
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);

/* Appends the name as people should see it: demangled, and "@plt" after that of a stub. */
void symbol_add_name(const struct symbol *symbol, struct buffer *text);

#endif
