#include "record/stacks/updates.h"

bool updates_open(struct updates *updates, const struct machine *machine, const struct notes *notes,
                  struct error *error)
{
    *updates = (struct updates){.machine = machine, .notes = *notes};
    updates->kernel = kernel_code_open(notes);
    if (!updates->kernel)
        return error_no_memory(error);
    updates->watcher = watcher_open(machine, error);
    return updates->watcher != NULL;
}

void updates_close(struct updates *updates)
{
    watcher_close(updates->watcher);
    kernel_code_close(updates->kernel);
    spaces_free(&updates->spaces);
    changes_free(&updates->pending);
}

static void drop_played(struct updates *updates)
{
    if (updates->played == 0)
        return;
    struct change *items = updates->pending.list.items;
    updates->pending.list.count -= updates->played;
    memmove(items, items + updates->played, updates->pending.list.count * sizeof *items);
    updates->played = 0;
}

static void announce(const struct updates *updates, const struct change *change)
{
    const struct mapping *mapping = &change->mapping;
    struct binary *binary = mapping->image ? image_binary(mapping->image, change->pid) : NULL;
    if (!binary)
        return;
    struct mapped_code code = {.pid = change->pid,
                               .time = change->time,
                               .start = mapping->start,
                               .end = mapping->end,
                               .offset = mapping->offset,
                               .path = mapping->image->path,
                               .binary = binary};
    updates->mapped(updates->mapped_context, &code);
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
    drop_played(updates);
    size_t known = updates->pending.list.count;
    if (!watcher_take(updates->watcher, &updates->pending, error))
        return false;
    for (size_t i = known; updates->mapped && i < updates->pending.list.count; i++)
        announce(updates, &updates->pending.list.items[i]);
    if (updates->pending.list.count > known)
        VECTOR_SORT(&updates->pending.list, by_time);
    return true;
}

static void play_gap(struct updates *updates)
{
    spaces_doubt_all(&updates->spaces);
    if (!updates->noted_gap)
        note(&updates->notes, "some of the kernel's reports of mapped files were missed: "
                              "processes that ended meanwhile may have frames without names");
    updates->noted_gap = true;
}

static bool play(struct updates *updates, const struct change *change)
{
    switch (change->kind) {
    case REPORT_MAP:
        return spaces_map(&updates->spaces, change->pid, &change->mapping);
    case REPORT_FORK:
        return spaces_fork(&updates->spaces, change->pid, change->parent);
    case REPORT_EXEC:
        spaces_exec(&updates->spaces, change->pid);
        break;
    case REPORT_EXIT:
        spaces_exit(&updates->spaces, change->pid);
        break;
    case REPORT_BPF_PROGRAM:
        kernel_code_add_program(updates->kernel, change->mapping.start, change->mapping.end,
                                change->name);
        break;
    case REPORT_GAP:
        play_gap(updates);
        break;
    }
    return true;
}

void updates_advance(struct updates *updates, uint64_t time)
{
    for (; updates->played < updates->pending.list.count; updates->played++) {
        struct change *change = &updates->pending.list.items[updates->played];
        if (change->time > time)
            break;
        updates->is_out_of_memory |= !play(updates, change);
        free(change->name);
        change->name = NULL;
    }
}

void updates_sweep(struct updates *updates, uint64_t finished, uint64_t now)
{
    drop_played(updates);
    spaces_sweep(&updates->spaces, finished, now);
    VECTOR_EACH(change, &updates->pending.list)
        if (change->mapping.image)
            change->mapping.image->is_marked = true;
    watcher_sweep(updates->watcher);
    if (!updates->noted_descriptors && watcher_ran_out(updates->watcher)) {
        note(&updates->notes, "too many files are mapped to keep them all open, so some frames "
                              "will have no names; raise the limit with ulimit -n");
        updates->noted_descriptors = true;
    }
}
