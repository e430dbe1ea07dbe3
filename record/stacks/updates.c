#include "record/stacks/updates.h"

bool updates_open(struct updates *updates, struct machine *machine, const struct patience *patience,
                  struct error *error)
{
    *updates = (struct updates){.machine = machine, .patience = *patience};
    updates->kernel = kernel_code_open(patience);
    if (!updates->kernel)
        return error_no_memory(error);
    updates->watcher = watcher_open(machine, patience, error);
    return updates->watcher != NULL;
}

bool updates_close(struct updates *updates)
{
    if (!watcher_close(updates->watcher))
        return false;
    kernel_code_close(updates->kernel);
    spaces_free(&updates->spaces);
    exits_free(&updates->exits);
    changes_free(&updates->pending);
    return true;
}

static void drop_applied(struct updates *updates)
{
    if (updates->applied == 0)
        return;
    struct change *items = updates->pending.list.items;
    updates->pending.list.count -= updates->applied;
    memmove(items, items + updates->applied, updates->pending.list.count * sizeof *items);
    updates->applied = 0;
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

bool updates_poll(struct updates *updates, struct error *error)
{
    if (updates->is_out_of_memory)
        return error_no_memory(error);
    drop_applied(updates);
    size_t known = updates->pending.list.count;
    if (!watcher_take(updates->watcher, &updates->pending, error))
        return false;
    if (updates->pending.list.count > known)
        VECTOR_SORT(&updates->pending.list, by_time);
    return true;
}

static bool apply_gap(struct updates *updates)
{
    if (!updates->noted_gap)
        note(updates->patience.notes,
             "some of the kernel's reports of mapped files were missed: "
             "processes that ended meanwhile may have frames without names");
    updates->noted_gap = true;
    return exits_add_all(&updates->exits, &updates->spaces);
}

static bool apply(struct updates *updates, const struct change *change)
{
    switch (change->kind) {
    case REPORT_MAP:
        return spaces_map(&updates->spaces, change->pid, &change->mapping);
    case REPORT_FORK:
        exits_forget(&updates->exits, change->pid);
        return spaces_fork(&updates->spaces, change->pid, change->parent);
    case REPORT_EXEC:
        spaces_exec(&updates->spaces, change->pid);
        break;
    case REPORT_EXIT:
        return !spaces_find(&updates->spaces, change->pid) ||
               exits_add(&updates->exits, change->pid);
    case REPORT_BPF_PROGRAM:
        kernel_code_add_program(updates->kernel, change->mapping.start, change->mapping.end,
                                change->name);
        break;
    case REPORT_GAP:
        return apply_gap(updates);
    }
    return true;
}

void updates_advance(struct updates *updates, uint64_t time)
{
    for (; updates->applied < updates->pending.list.count; updates->applied++) {
        struct change *change = &updates->pending.list.items[updates->applied];
        if (change->time > time)
            break;
        updates->is_out_of_memory |= !apply(updates, change);
        free(change->name);
        change->name = NULL;
    }
}

void updates_sweep(struct updates *updates, uint64_t finished, uint64_t now)
{
    drop_applied(updates);
    exits_sweep(&updates->exits, &updates->spaces, finished, now);
    spaces_each_backing(&updates->spaces, image_mark);
    changes_mark_images(&updates->pending);
    watcher_sweep(updates->watcher);
    if (!updates->noted_descriptors && watcher_ran_out(updates->watcher)) {
        note(updates->patience.notes,
             "too many files are mapped to keep them all open, so some frames "
             "will have no names; raise the limit with ulimit -n");
        updates->noted_descriptors = true;
    }
}
