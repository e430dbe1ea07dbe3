#include "record/stacks/exits.h"

#include <errno.h>
#include <signal.h>

#include "base/vector.h"

bool exits_add(struct exits *exits, uint32_t pid)
{
    return map_insert(&exits->gone_at, pid) != NULL;
}

bool exits_add_all(struct exits *exits, const struct spaces *spaces)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));)
        if (!exits_add(exits, (uint32_t)entry->key))
            return false;
    return true;
}

void exits_forget(struct exits *exits, uint32_t pid)
{
    map_remove(&exits->gone_at, pid);
}

void exits_sweep(struct exits *exits, struct spaces *spaces, uint64_t finished, uint64_t now)
{
    VECTOR(uint32_t) dead = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&exits->gone_at, entry));) {
        if (entry->number == 0 && kill((pid_t)entry->key, 0) != 0 && errno == ESRCH)
            entry->number = now;
        bool is_over = entry->number != 0 && entry->number <= finished;
        if (is_over && !VECTOR_PUSH(&dead, (uint32_t)entry->key))
            break;
    }
    VECTOR_EACH(pid, &dead) {
        spaces_remove(spaces, *pid);
        exits_forget(exits, *pid);
    }
    VECTOR_FREE(&dead);
}

void exits_free(struct exits *exits)
{
    map_free(&exits->gone_at);
}
