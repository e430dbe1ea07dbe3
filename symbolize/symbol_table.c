#include "symbolize/symbol_table.h"

#include "symbolize/demangle.h"

bool symbol_table_add(struct symbol_table *table, const struct symbol *symbol)
{
    struct symbol bounded = *symbol;
    bounded.size = MIN_OF(symbol->size, UINT64_MAX - symbol->start);
    return bounded.size == 0 || VECTOR_PUSH(&table->symbols, bounded);
}

/* A total order, so that the choice among aliases does not depend on the order of the file. */
static int by_start_then_merit(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if (a->is_open_ended != b->is_open_ended)
        return COMPARE(a->is_open_ended, b->is_open_ended);
    if (a->obscurity != b->obscurity)
        return COMPARE(a->obscurity, b->obscurity);
    if (a->name_length != b->name_length)
        return COMPARE(a->name_length, b->name_length);
    return memcmp(a->name, b->name, a->name_length);
}

/* Aliases, labels and inner entry points belong to the function around them. */
static bool is_part_of(const struct symbol *outer, const struct symbol *inner)
{
    uint64_t end = outer->start + outer->size;
    if (inner->start == outer->start)
        return true;
    if (outer->is_open_ended || inner->start >= end)
        return false;
    return inner->is_open_ended || inner->start + inner->size <= end;
}

void symbol_table_finish(struct symbol_table *table)
{
    VECTOR_SORT(&table->symbols, by_start_then_merit);
    size_t kept = 0;
    VECTOR_EACH(symbol, &table->symbols) {
        if (kept > 0) {
            struct symbol *last = &table->symbols.items[kept - 1];
            if (is_part_of(last, symbol))
                continue;
            last->size = MIN_OF(last->size, symbol->start - last->start);
        }
        table->symbols.items[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    size_t low = 0, high = table->symbols.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (table->symbols.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return NULL;
    const struct symbol *symbol = &table->symbols.items[low - 1];
    return address - symbol->start < symbol->size ? symbol : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    VECTOR_FREE(&table->symbols);
}

void symbol_add_name(const struct symbol *symbol, struct buffer *text)
{
    demangle(symbol->name, symbol->name_length, text);
    if (symbol->is_stub)
        buffer_add_string(text, "@plt");
}
