/* Who each thread of a perf.data is, as its records go by. */
#ifndef IMPORT_PERF_TASKS_H
#define IMPORT_PERF_TASKS_H

#include "import/perf/code.h"

struct import_task {
    struct capture_thread thread;
    char name[32];
    uint64_t segment;
    uint32_t id; /* in that segment, or 0 */
};

/* Zeroed, it is empty. */
struct import_tasks {
    struct map by_tid;
    struct spaces spaces;
    uint64_t serial; /* the latest id given to a thread or an address space */
    struct arena arena;
};

/* These give NULL or false when memory runs out. */
struct import_task *import_task_of(struct import_tasks *tasks, uint32_t pid, uint32_t tid);
bool import_tasks_fork(struct import_tasks *tasks, const struct perf_record *record);
bool import_tasks_rename(struct import_tasks *tasks, const struct perf_record *record);

struct import_space import_task_space(const struct import_tasks *tasks,
                                      const struct import_task *task);
uint32_t import_task_define(struct import_task *task, struct capture_writer *writer);

void import_tasks_free(struct import_tasks *tasks);

#endif
