#include "format/write/stock.h"

enum {
    SLAB_SIZE = 4 * STOCK_MOST_AT_ONCE,
    CACHE_LINE = 64,
};

static bool begin_slab(struct stock *stock)
{
    if (stock->begun == stock->slabs.count) {
        char *slab = aligned_alloc(CACHE_LINE, SLAB_SIZE);
        if (!slab || !VECTOR_PUSH(&stock->slabs, slab)) {
            free(slab);
            return false;
        }
    }
    stock->begun++;
    stock->left = SLAB_SIZE;
    return true;
}

/* Slices grow with use, so that thousands of quiet lanes take little. */
bool stock_refill(struct stock *stock, struct slice *slice, size_t size)
{
    size = ROUND_UP(MAX_OF(size, MIN_OF(slice->taken, (size_t)STOCK_MOST_AT_ONCE)), CACHE_LINE);
    pthread_mutex_lock(&stock->lock);
    bool ok = size <= stock->left || begin_slab(stock);
    if (ok) {
        char *start = stock->slabs.items[stock->begun - 1] + SLAB_SIZE - stock->left;
        *slice = (struct slice){start, size, slice->taken + size};
        stock->left -= size;
    }
    pthread_mutex_unlock(&stock->lock);
    return ok;
}

/* What a burst took goes back a slab each round. */
void stock_reset(struct stock *stock)
{
    if (stock->slabs.count > 2 * stock->begun + 1)
        free(stock->slabs.items[--stock->slabs.count]);
    stock->begun = stock->left = 0;
}

void stock_free(struct stock *stock)
{
    VECTOR_EACH(slab, &stock->slabs)
        free(*slab);
    VECTOR_FREE(&stock->slabs);
    pthread_mutex_destroy(&stock->lock);
}
