#include "record/stacks/timeline.h"

bool timeline_open(struct timeline *timeline, const struct machine *machine,
                   const struct notes *notes, struct error *error)
{
    *timeline = (struct timeline){.machine = machine, .notes = *notes};
    timeline->kernel = kernel_code_open(notes);
    if (!timeline->kernel)
        return error_no_memory(error);
    timeline->watcher = watcher_open(machine, error);
    return timeline->watcher != NULL;
}

void timeline_close(struct timeline *timeline)
{
    watcher_close(timeline->watcher);
    kernel_code_close(timeline->kernel);
    spaces_free(&timeline->spaces);
    changes_free(&timeline->pending);
}

static void drop_played(struct timeline *timeline)
{
    if (timeline->played == 0)
        return;
    struct change *items = timeline->pending.list.items;
    timeline->pending.list.count -= timeline->played;
    memmove(items, items + timeline->played, timeline->pending.list.count * sizeof *items);
    timeline->played = 0;
}

static void announce(const struct timeline *timeline, const struct change *change)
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
    timeline->mapped(timeline->mapped_context, &code);
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->sequence, b->sequence);
}

bool timeline_poll(struct timeline *timeline, struct error *error)
{
    if (timeline->is_out_of_memory)
        return error_no_memory(error);
    drop_played(timeline);
    size_t known = timeline->pending.list.count;
    if (!watcher_take(timeline->watcher, &timeline->pending, error))
        return false;
    for (size_t i = known; timeline->mapped && i < timeline->pending.list.count; i++)
        announce(timeline, &timeline->pending.list.items[i]);
    if (timeline->pending.list.count > known)
        VECTOR_SORT(&timeline->pending.list, by_time);
    return true;
}

static void play_gap(struct timeline *timeline)
{
    spaces_doubt_all(&timeline->spaces);
    if (!timeline->noted_gap)
        note(&timeline->notes, "some of the kernel's reports of mapped files were missed: "
                               "processes that ended meanwhile may have frames without names");
    timeline->noted_gap = true;
}

static bool play(struct timeline *timeline, const struct change *change)
{
    switch (change->kind) {
    case REPORT_MAP:
        return spaces_map(&timeline->spaces, change->pid, &change->mapping);
    case REPORT_FORK:
        return spaces_fork(&timeline->spaces, change->pid, change->parent);
    case REPORT_EXEC:
        spaces_exec(&timeline->spaces, change->pid);
        break;
    case REPORT_EXIT:
        spaces_exit(&timeline->spaces, change->pid);
        break;
    case REPORT_BPF_PROGRAM:
        kernel_code_add_program(timeline->kernel, change->mapping.start, change->mapping.end,
                                change->name);
        break;
    case REPORT_GAP:
        play_gap(timeline);
        break;
    }
    return true;
}

void timeline_advance(struct timeline *timeline, uint64_t time)
{
    for (; timeline->played < timeline->pending.list.count; timeline->played++) {
        struct change *change = &timeline->pending.list.items[timeline->played];
        if (change->time > time)
            break;
        timeline->is_out_of_memory |= !play(timeline, change);
        free(change->name);
        change->name = NULL;
    }
}

void timeline_sweep(struct timeline *timeline, uint64_t finished, uint64_t now)
{
    drop_played(timeline);
    spaces_sweep(&timeline->spaces, finished, now);
    VECTOR_EACH(change, &timeline->pending.list)
        if (change->mapping.image)
            change->mapping.image->is_marked = true;
    watcher_sweep(timeline->watcher);
    if (!timeline->noted_descriptors && watcher_ran_out(timeline->watcher)) {
        note(&timeline->notes, "too many files are mapped to keep them all open, so some frames "
                               "will have no names; raise the limit with ulimit -n");
        timeline->noted_descriptors = true;
    }
}
