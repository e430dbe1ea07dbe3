/*
 * A limit on the memory that several owners, on any threads, hold together. Each owner keeps an
 * account, and asks it before allocating. A refusal is handled as if memory had run out, and
 * whoever set the limit can tell the two apart afterwards by `is_exceeded`.
 */
#ifndef BASE_BUDGET_H
#define BASE_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct budget {
    _Atomic uint64_t used, limit;
    atomic_bool is_exceeded;
};

struct account {
    struct budget *budget; /* with NULL, the account only counts */
    uint64_t size;
};

/* False if the budget has no room for that many more bytes. */
bool account_add(struct account *account, uint64_t size);
void account_remove(struct account *account, uint64_t size);

/* Adds or removes the difference. Shrinking cannot fail. */
bool account_change(struct account *account, uint64_t old_size, uint64_t new_size);

/* Gives back all that it holds. */
void account_close(struct account *account);

#endif
