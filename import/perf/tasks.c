#include "import/perf/tasks.h"

#include <stdio.h>

enum {
    IS_EXEC = 1 << 13 /* of a fork: perf made it up, for a process that was there already */
};

/* perf does not record it, and 0 would say root. */
static const uint32_t unknown_user = UINT32_MAX;

static struct import_task *new_task(struct import_tasks *tasks, uint32_t pid, uint32_t tid,
                                    uint64_t space)
{
    struct import_task *task = ARENA_NEW(&tasks->arena, struct import_task);
    struct map_entry *entry = task ? map_insert(&tasks->by_tid, tid) : NULL;
    if (!entry)
        return NULL;
    task->thread = (struct capture_thread){.incarnation = ++tasks->serial,
                                           .space = space,
                                           .pid = pid,
                                           .tid = tid,
                                           .uid = unknown_user,
                                           .gid = unknown_user,
                                           .euid = unknown_user,
                                           .egid = unknown_user,
                                           .execname = task->name};
    snprintf(task->name, sizeof task->name, tid == 0 ? "swapper" : ":%d", (int)tid);
    entry->pointer = task;
    const struct map_entry *leader = map_find(&tasks->by_tid, pid);
    const char *name = leader && pid != tid ? ((struct import_task *)leader->pointer)->name : ":";
    task->thread.procname = name[0] != ':' ? name : NULL; /* the reader names a main thread */
    return task;
}

static struct import_task *known_task(struct import_tasks *tasks, uint32_t pid, uint32_t tid)
{
    const struct map_entry *entry = map_find(&tasks->by_tid, tid);
    struct import_task *task = entry ? entry->pointer : NULL;
    return task && task->thread.pid == pid ? task : NULL;
}

struct import_task *import_task_of(struct import_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct import_task *task = known_task(tasks, pid, tid);
    if (task)
        return task;
    struct import_task *leader = known_task(tasks, pid, pid);
    if (!leader) {
        spaces_remove(&tasks->spaces, pid);
        leader = new_task(tasks, pid, pid, ++tasks->serial);
    }
    return !leader || pid == tid ? leader : new_task(tasks, pid, tid, leader->thread.space);
}

/* Past the limit the eldest are left out, as if perf had not seen them. */
static bool inherit_ancestors(struct import_tasks *tasks, struct capture_thread *child,
                              const struct capture_thread *parent)
{
    if (child->pid == parent->pid) {
        child->ppid = parent->ppid;
        child->ancestors = parent->ancestors;
        child->ancestor_count = parent->ancestor_count;
        return true;
    }
    uint32_t count = MIN_OF(parent->ancestor_count + 1, (uint32_t)CAPTURE_MAX_ANCESTORS);
    uint32_t *ancestors = arena_array(&tasks->arena, count, sizeof *ancestors);
    if (!ancestors)
        return false;
    ancestors[0] = child->ppid = parent->pid;
    for (uint32_t i = 1; i < count; i++)
        ancestors[i] = parent->ancestors[i - 1];
    child->ancestors = ancestors;
    child->ancestor_count = count;
    return true;
}

bool import_tasks_fork(struct import_tasks *tasks, const struct perf_record *record)
{
    struct perf_cursor body = record->body;
    uint32_t pid = perf_u32(&body), parent_pid = perf_u32(&body);
    uint32_t tid = perf_u32(&body), parent_tid = perf_u32(&body);
    const struct import_task *parent = import_task_of(tasks, parent_pid, parent_tid);
    if (!parent)
        return false;
    bool is_thread = pid == parent_pid;
    if (!is_thread && (record->flags & IS_EXEC))
        spaces_remove(&tasks->spaces, pid);
    else if (!is_thread && !spaces_fork(&tasks->spaces, pid, parent_pid))
        return false;
    struct import_task *task =
        new_task(tasks, pid, tid, is_thread ? parent->thread.space : ++tasks->serial);
    if (!task || !inherit_ancestors(tasks, &task->thread, &parent->thread))
        return false;
    task->thread.start_time = record->time;
    if (parent->name[0] != ':')
        memcpy(task->name, parent->name, sizeof task->name);
    return true;
}

bool import_tasks_rename(struct import_tasks *tasks, const struct perf_record *record)
{
    struct perf_cursor body = record->body;
    uint32_t pid = perf_u32(&body);
    struct import_task *task = import_task_of(tasks, pid, perf_u32(&body));
    if (!task)
        return false;
    if (record->flags & IS_EXEC) {
        spaces_exec(&tasks->spaces, pid);
        task->thread.space = ++tasks->serial;
    }
    task->id = 0;
    snprintf(task->name, sizeof task->name, "%s", perf_text(&body));
    return true;
}

struct import_space import_task_space(const struct import_tasks *tasks,
                                      const struct import_task *task)
{
    return (struct import_space){task->thread.space, spaces_find(&tasks->spaces, task->thread.pid)};
}

uint32_t import_task_define(struct import_task *task, struct capture_writer *writer)
{
    if (task->id == 0 || task->segment != capture_writer_segment(writer)) {
        task->segment = capture_writer_segment(writer);
        task->id = capture_define_thread(writer, &task->thread);
    }
    return task->id;
}

void import_tasks_free(struct import_tasks *tasks)
{
    map_free(&tasks->by_tid);
    spaces_free(&tasks->spaces);
    arena_free(&tasks->arena);
}
