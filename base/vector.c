#include "base/vector.h"

#include <string.h>

bool vector_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t count = MAX_OF(MAX_OF(wanted, *capacity * 2), (size_t)8);
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        return false;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = count;
    return true;
}

void vector_sort(void *items, size_t count, size_t item_size,
                 int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
