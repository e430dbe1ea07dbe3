/* The functions here recurse no deeper than a path's chain of wakers, which path.c limits. */
#include "analyze/why/steps.h"

#include <stdint.h>

enum {
    KEY_SIZE = 8,
    LEAST_TO_MERGE = 16,
};

void why_shared_call_release(struct why_shared_call *shared)
{
    if (shared && --shared->references == 0)
        free(shared);
}

static void step_free(struct why_step *step)
{
    why_shared_call_release(step->shared);
    map_free(&step->samples);
    why_steps_free(&step->below);
}

void why_steps_free(struct why_steps *steps)
{
    VECTOR_EACH(step, &steps->list)
        step_free(step);
    VECTOR_FREE(&steps->list);
    steps->merged_count = 0;
}

struct step_key {
    uint64_t parts[KEY_SIZE];
};

static struct step_key key_of(const struct why_step *step)
{
    const struct why_shared_call *shared = step->shared;
    if (!shared)
        return (struct step_key){{step->kind, step->who.tid, step->who.name, step->who.command,
                                  step->other.pid, step->other.tid, step->other.name, step->place}};
    return (struct step_key){{step->kind, step->who.tid, step->who.name, step->who.command,
                              shared->is_open ? (uintptr_t)shared : 0, shared->call.name,
                              shared->call.file, shared->call.user_stack}};
}

static int compare_keys(const struct why_step *left, const struct why_step *right)
{
    struct step_key a = key_of(left), b = key_of(right);
    for (size_t i = 0; i < KEY_SIZE; i++)
        if (a.parts[i] != b.parts[i])
            return COMPARE(a.parts[i], b.parts[i]);
    return 0;
}

/* Of equal steps the longest comes first, so that its kernel stack is the one that is kept. */
static int by_key(const void *left, const void *right)
{
    const struct why_step *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : COMPARE(b->nanoseconds, a->nanoseconds);
}

static int longest_first(const void *left, const void *right)
{
    const struct why_step *a = left, *b = right;
    return a->nanoseconds != b->nanoseconds ? COMPARE(b->nanoseconds, a->nanoseconds)
                                            : COMPARE(a->first_time, b->first_time);
}

static bool absorb(struct why_step *step, struct why_step *other)
{
    bool ok = why_steps_move(&step->below, &other->below);
    step->nanoseconds += other->nanoseconds;
    step->count += other->count;
    step->first_time = MIN_OF(step->first_time, other->first_time);
    if (step->other.tid != other->other.tid)
        step->other = (struct why_who){0};
    if (step->place != other->place)
        step->place = 0;
    for (struct map_entry *entry = NULL; ok && (entry = map_next(&other->samples, entry));) {
        struct map_entry *total = map_insert(&step->samples, entry->key);
        if ((ok = total != NULL))
            total->number += entry->number;
    }
    step_free(other);
    return ok;
}

static bool merge(struct why_steps *steps)
{
    struct why_step *list = steps->list.items;
    size_t count = 0;
    bool ok = true;
    VECTOR_SORT(&steps->list, by_key);
    for (size_t i = 0; i < steps->list.count; i++) {
        if (count > 0 && compare_keys(&list[count - 1], &list[i]) == 0)
            ok &= absorb(&list[count - 1], &list[i]);
        else
            list[count++] = list[i];
    }
    steps->list.count = steps->merged_count = count;
    return ok;
}

/* Merging whenever the list has doubled keeps it near the number of distinct steps. */
bool why_steps_add(struct why_steps *steps, struct why_step step)
{
    if (!VECTOR_PUSH(&steps->list, step)) {
        step_free(&step);
        return false;
    }
    return steps->list.count < 2 * steps->merged_count + LEAST_TO_MERGE || merge(steps);
}

bool why_steps_move(struct why_steps *to, struct why_steps *from)
{
    bool ok = true;
    VECTOR_EACH(step, &from->list)
        ok &= why_steps_add(to, *step);
    from->list.count = from->merged_count = 0;
    return ok;
}

bool why_steps_finish(struct why_steps *steps)
{
    bool ok = merge(steps);
    VECTOR_EACH(step, &steps->list)
        ok &= why_steps_finish(&step->below);
    VECTOR_SORT(&steps->list, longest_first);
    return ok;
}
