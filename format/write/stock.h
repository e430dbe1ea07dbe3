/*
 * The memory of a round's events. Lanes take slices of it from any thread, and all of it comes back
 * when the round ends. It is kept for the next round, since fresh pages cost more than filling
 * them.
 */
#ifndef FORMAT_WRITE_STOCK_H
#define FORMAT_WRITE_STOCK_H

#include <pthread.h>

#include "base/vector.h"

enum {
    STOCK_MOST_AT_ONCE = 32 << 10
};

struct stock {
    pthread_mutex_t lock;
    VECTOR(char *) slabs;
    size_t begun; /* how many slabs are in use */
    size_t left;  /* in the last of those */
};

/* What one thread has taken and not yet used. A zeroed slice is empty. */
struct slice {
    char *next;
    size_t left, taken;
};

bool stock_refill(struct stock *stock, struct slice *slice, size_t size);

/* `size` is a multiple of 8. The memory is not cleared. NULL when there is no more. */
static inline void *stock_take(struct stock *stock, struct slice *slice, size_t size)
{
    if (UNLIKELY(size > slice->left) && !stock_refill(stock, slice, size))
        return NULL;
    slice->left -= size;
    slice->next += size;
    return slice->next - size;
}

/* Voids every slice. */
void stock_reset(struct stock *stock);

void stock_free(struct stock *stock);

#endif
