/*
 * The mappings of a space are an AVL tree, ordered by address, whose nodes never change. To add a
 * mapping, we cut out the tree of what lies below it and the tree of what lies above it, and join
 * the three. That builds new nodes along two paths and shares all the others by reference count.
 * So a parent and its children share whatever they have in common, however many they are.
 *
 * A function that takes a tree that is not const takes over the caller's reference to it. If memory
 * runs out, it sets `*failed` and returns a tree that lacks mappings and is only fit for release().
 */
#include "symbolize/spaces.h"

#include <stdlib.h>

#include "base/macros.h"

enum side {
    BELOW,
    ABOVE,
};

struct mapping_tree {
    struct mapping_tree *child[2]; /* by side */
    struct mapping mapping;
    uint32_t height;
    size_t references;
    uint64_t last_walk; /* of spaces_each_backing(), which visits a shared tree once */
};

static uint32_t height_of(const struct mapping_tree *tree)
{
    return tree ? tree->height : 0;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer cannot follow reference counts. */
static struct mapping_tree *share(struct mapping_tree *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

static void release(struct mapping_tree *tree)
{
    if (!tree || --tree->references > 0)
        return;
    release(tree->child[BELOW]);
    release(tree->child[ABOVE]);
    free(tree);
}

/* `near` becomes the child on the given side, and `far` the other. */
static struct mapping_tree *new_node(enum side side, struct mapping_tree *near,
                                     const struct mapping *mapping, struct mapping_tree *far,
                                     bool *failed)
{
    struct mapping_tree *node = malloc(sizeof *node);
    if (!node) {
        release(near);
        release(far);
        *failed = true;
        return NULL;
    }
    node->child[side] = near;
    node->child[!side] = far;
    node->mapping = *mapping;
    node->height = 1 + MAX_OF(height_of(near), height_of(far));
    node->references = 1;
    node->last_walk = 0;
    return node;
}

/* As new_node(), but `near` may be two levels taller than `far`, which a rotation evens out. */
static struct mapping_tree *balance(enum side side, struct mapping_tree *near,
                                    const struct mapping *mapping, struct mapping_tree *far,
                                    bool *failed)
{
    if (!near || near->height <= height_of(far) + 1)
        return new_node(side, near, mapping, far, failed);
    struct mapping_tree *outer = share(near->child[side]), *inner = near->child[!side], *root;
    if (!inner || inner->height <= height_of(outer)) {
        far = new_node(side, share(inner), mapping, far, failed);
        root = new_node(side, outer, &near->mapping, far, failed);
    } else {
        outer = new_node(side, outer, &near->mapping, share(inner->child[side]), failed);
        far = new_node(side, share(inner->child[!side]), mapping, far, failed);
        root = new_node(side, outer, &inner->mapping, far, failed);
    }
    release(near);
    return root;
}

/* As new_node(), for trees of any heights: the lower one sinks down the edge of the taller. */
static struct mapping_tree *join(enum side side, struct mapping_tree *near,
                                 const struct mapping *mapping, struct mapping_tree *far,
                                 bool *failed)
{
    if (height_of(far) > height_of(near) + 1)
        return join(!side, far, mapping, near, failed);
    if (!near || near->height <= height_of(far) + 1)
        return new_node(side, near, mapping, far, failed);
    struct mapping_tree *inner = join(side, share(near->child[!side]), mapping, far, failed);
    struct mapping_tree *root =
        balance(!side, inner, &near->mapping, share(near->child[side]), failed);
    release(near);
    return root;
}

/* The tree of what lies on one side of an address. A mapping that crosses it is trimmed. */
static struct mapping_tree *cut(const struct mapping_tree *tree, enum side side, uint64_t address,
                                bool *failed)
{
    if (!tree)
        return NULL;
    struct mapping kept = tree->mapping;
    if (side == BELOW)
        kept.end = MIN_OF(kept.end, address);
    else
        kept.start = MAX_OF(kept.start, address);
    if (kept.start >= kept.end)
        return cut(tree->child[side], side, address, failed);
    kept.offset += kept.start - tree->mapping.start;
    struct mapping_tree *rest = cut(tree->child[!side], side, address, failed);
    return join(side, share(tree->child[side]), &kept, rest, failed);
}

static const struct mapping *look_up(const struct mapping_tree *tree, uint64_t address)
{
    while (tree && (address < tree->mapping.start || address >= tree->mapping.end))
        tree = tree->child[address < tree->mapping.start ? BELOW : ABOVE];
    return tree ? &tree->mapping : NULL;
}

/* The kernel reports a JIT compiler's memory again each time that its protection changes. */
static bool is_repeated(const struct space *space, const struct mapping *mapping)
{
    const struct mapping *old = look_up(space->mappings, mapping->start);
    return old && old->backing == mapping->backing && old->end >= mapping->end &&
           old->start - old->offset == mapping->start - mapping->offset;
}

bool space_map(struct space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start || is_repeated(space, mapping))
        return true;
    bool failed = false;
    struct mapping_tree *below = cut(space->mappings, BELOW, mapping->start, &failed);
    struct mapping_tree *above = cut(space->mappings, ABOVE, mapping->end, &failed);
    struct mapping_tree *joined = join(BELOW, below, mapping, above, &failed);
    if (failed) {
        release(joined);
        return false;
    }
    release(space->mappings);
    space->mappings = joined;
    return true;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

const struct mapping *space_mapping_at(const struct space *space, uint64_t address)
{
    return space ? look_up(space->mappings, address) : NULL;
}

bool space_overlaps(const struct space *space, uint64_t start, uint64_t end)
{
    const struct mapping_tree *tree = space->mappings;
    while (tree && (end <= tree->mapping.start || start >= tree->mapping.end))
        tree = tree->child[end <= tree->mapping.start ? BELOW : ABOVE];
    return tree != NULL;
}

struct space space_copy(const struct space *space)
{
    return (struct space){.mappings = share(space->mappings)};
}

void space_free(struct space *space)
{
    release(space->mappings);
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

bool spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping)
{
    struct space *space = find_or_add(spaces, pid);
    return space && space_map(space, mapping);
}

bool spaces_fork(struct spaces *spaces, uint32_t pid, uint32_t parent)
{
    struct space *child = find_or_add(spaces, pid);
    if (!child)
        return false;
    space_free(child);
    const struct space *original = find(spaces, parent);
    child->mappings = original ? share(original->mappings) : NULL;
    return true;
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    if (space)
        space_free(space);
}

void spaces_remove(struct spaces *spaces, uint32_t pid)
{
    struct space *space = find(spaces, pid);
    if (!space)
        return;
    space_free(space);
    free(space);
    map_remove(&spaces->by_pid, pid);
}

const struct space *spaces_find(const struct spaces *spaces, uint32_t pid)
{
    return find(spaces, pid);
}

static void visit_backings(struct mapping_tree *tree, uint64_t walk, void (*visit)(void *backing))
{
    for (; tree && tree->last_walk != walk; tree = tree->child[ABOVE]) {
        tree->last_walk = walk;
        visit_backings(tree->child[BELOW], walk, visit);
        visit(tree->mapping.backing);
    }
}

void spaces_each_backing(struct spaces *spaces, void (*visit)(void *backing))
{
    spaces->walk_count++;
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));) {
        const struct space *space = entry->pointer;
        visit_backings(space->mappings, spaces->walk_count, visit);
    }
}

void spaces_free(struct spaces *spaces)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&spaces->by_pid, entry));) {
        space_free(entry->pointer);
        free(entry->pointer);
    }
    map_free(&spaces->by_pid);
}
