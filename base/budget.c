#include "base/budget.h"

bool account_add(struct account *account, uint64_t size)
{
    struct budget *budget = account->budget;
    if (budget && atomic_fetch_add(&budget->used, size) + size > budget->limit) {
        budget->used -= size;
        budget->is_exceeded = true;
        return false;
    }
    account->size += size;
    return true;
}

void account_remove(struct account *account, uint64_t size)
{
    if (account->budget)
        account->budget->used -= size;
    account->size -= size;
}

bool account_change(struct account *account, uint64_t old_size, uint64_t new_size)
{
    if (new_size > old_size)
        return account_add(account, new_size - old_size);
    if (new_size < old_size)
        account_remove(account, old_size - new_size);
    return true;
}

void account_close(struct account *account)
{
    account_remove(account, account->size);
}
