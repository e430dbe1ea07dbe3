#include "record/stacks/spaces.h"

#include <errno.h>
#include <signal.h>

/* Shared between a parent and its children until one of them maps something. */
struct layout {
    size_t users;
    VECTOR(struct mapping) mappings; /* by address, never overlapping */
};

struct space {
    struct layout *layout;
    struct layout *before_exec; /* the registers point there until the exec is complete */
    bool may_be_gone;
    uint64_t gone_at; /* 0 until it is seen to be */
};

static void release(struct layout *layout)
{
    if (!layout || --layout->users > 0)
        return;
    VECTOR_FREE(&layout->mappings);
    free(layout);
}

static void clear(struct space *space)
{
    release(space->layout);
    release(space->before_exec);
    *space = (struct space){0};
}

static struct space *find(const struct spaces *spaces, uint32_t pid)
{
    const struct map_entry *entry = map_find(&spaces->by_pid, pid);
    return entry ? entry->pointer : NULL;
}

static struct space *find_or_add(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    if (space)
        return space;
    space = calloc(1, sizeof *space);
    struct map_entry *entry = space ? map_insert(&spaces->by_pid, pid) : NULL;
    if (entry)
        return entry->pointer = space;
    free(space);
    return NULL;
}

/* The index of the first mapping that ends after the address. */
static size_t first_past(const struct layout *layout, uint64_t address)
{
    size_t low = 0, high = layout->mappings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (layout->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct mapping *mapping_at(const struct layout *layout, uint64_t address)
{
    size_t at = layout ? first_past(layout, address) : 0;
    if (!layout || at == layout->mappings.count || layout->mappings.items[at].start > address)
        return NULL;
    return &layout->mappings.items[at];
}

static bool make_private(struct space *space)
{
    struct layout *shared = space->layout;
    if (shared && shared->users == 1)
        return true;
    size_t count = shared ? shared->mappings.count : 0;
    struct layout *own = calloc(1, sizeof *own);
    if (!own || !VECTOR_RESERVE(&own->mappings, count + 1)) {
        free(own);
        return false;
    }
    if (count > 0)
        /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): count + 1 cannot wrap. */
        memcpy(own->mappings.items, shared->mappings.items, count * sizeof(struct mapping));
    own->mappings.count = count;
    own->users = 1;
    release(shared);
    space->layout = own;
    return true;
}

static bool overlay(struct layout *layout, const struct mapping *mapping)
{
    size_t count = layout->mappings.count;
    if (!VECTOR_RESERVE(&layout->mappings, count + 2))
        return false;
    struct mapping *items = layout->mappings.items, pieces[3];
    size_t first = first_past(layout, mapping->start), past = first, piece_count = 0;
    while (past < count && items[past].start < mapping->end)
        past++;
    if (first < past && items[first].start < mapping->start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = mapping->start;
    }
    pieces[piece_count++] = *mapping;
    if (first < past && items[past - 1].end > mapping->end) {
        pieces[piece_count] = items[past - 1];
        pieces[piece_count].offset += mapping->end - items[past - 1].start;
        pieces[piece_count++].start = mapping->end;
    }
    memmove(items + first + piece_count, items + past, (count - past) * sizeof *items);
    memcpy(items + first, pieces, piece_count * sizeof *items);
    layout->mappings.count = count - (past - first) + piece_count;
    return true;
}

/* A JIT compiler reports the same memory again each time that it changes its protection. */
static bool is_known(const struct space *space, const struct mapping *mapping)
{
    const struct mapping *old = mapping_at(space->layout, mapping->start);
    return old && old->image == mapping->image && old->end >= mapping->end &&
           old->start - old->offset == mapping->start - mapping->offset;
}

bool spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping)
{
    struct space *space = find_or_add(spaces, pid);
    return space &&
           (is_known(space, mapping) || (make_private(space) && overlay(space->layout, mapping)));
}

bool spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent)
{
    struct space *child = find_or_add(spaces, pid);
    if (!child)
        return false;
    clear(child);
    const struct space *original = find(spaces, parent);
    child->layout = original ? original->layout : NULL;
    if (child->layout)
        child->layout->users++;
    return true;
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    if (!space)
        return;
    release(space->before_exec);
    space->before_exec = space->layout;
    space->layout = NULL;
}

void spaces_exit(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    if (space)
        space->may_be_gone = true;
}

void spaces_doubt_all(struct spaces *spaces)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));)
        ((struct space *)entry->pointer)->may_be_gone = true;
}

const struct space *spaces_find(const struct spaces *spaces, uint32_t pid)
{
    return find(spaces, pid);
}

const struct mapping *space_mapping_at(const struct space *space, uint64_t address)
{
    if (!space)
        return NULL;
    const struct mapping *mapping = mapping_at(space->layout, address);
    return mapping ? mapping : mapping_at(space->before_exec, address);
}

static void mark_images(struct layout *layout)
{
    if (!layout)
        return;
    VECTOR_EACH(mapping, &layout->mappings)
        mapping->image->is_marked = true;
}

static void drop(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    clear(space);
    free(space);
    map_remove(&spaces->by_pid, pid);
}

/* A process outlives the report of its exit: it has other threads, or still runs in the kernel. */
void spaces_sweep(struct spaces *spaces, uint64_t finished, uint64_t now)
{
    VECTOR(uint32_t) dead = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));) {
        struct space *space = entry->pointer;
        if (space->may_be_gone && space->gone_at == 0 && kill((pid_t)entry->key, 0) != 0 &&
            errno == ESRCH)
            space->gone_at = now;
        if (space->gone_at != 0 && space->gone_at <= finished &&
            VECTOR_PUSH(&dead, (uint32_t)entry->key))
            continue;
        mark_images(space->layout);
        mark_images(space->before_exec);
    }
    VECTOR_EACH(pid, &dead)
        drop(spaces, *pid);
    VECTOR_FREE(&dead);
}

void spaces_free(struct spaces *spaces)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));) {
        clear(entry->pointer);
        free(entry->pointer);
    }
    map_free(&spaces->by_pid);
}
