/* What a capture does not hold: because it was imported from another tracer, or for a limit. */
#ifndef FORMAT_LACKS_H
#define FORMAT_LACKS_H

#include <string.h>

#include "format/model.h"

/* Stands in the recorder's name of every imported capture. */
#define CAPTURE_IMPORT_MARK ", imported by dttool "

/* Not all imports have `lacks`. Those without may or may not have CPUs and the wall clock. */
static inline bool capture_hides_lacks(const struct capture_info *info)
{
    return info && info->lacks == 0 && strstr(info->recorder, CAPTURE_IMPORT_MARK);
}

/* Whether it is known to lack that. `info` may be NULL. */
static inline bool capture_lacks(const struct capture_info *info, enum capture_lack lack)
{
    return (info && info->lacks & lack) ||
           (lack == LACKS_THREAD_STATE && capture_hides_lacks(info));
}

/* These two are for LACKS_THREAD_STATE. Only init and the idle task are sure to have no parent. */

static inline bool capture_lacks_parent(const struct capture_thread *thread)
{
    return thread->ppid == 0 && thread->ancestor_count == 0 && thread->pid > 1;
}

static inline bool capture_lacks_ancestors(const struct capture_thread *thread)
{
    uint32_t eldest = thread->ppid ? thread->ppid : thread->pid;
    if (thread->ancestor_count > 0)
        eldest = thread->ancestors[thread->ancestor_count - 1];
    return eldest > 1;
}

/* $pid, and the pid at BEGIN: the recorder's, or if that is unknown, one that no process has. */
static inline uint32_t capture_tracer_pid(const struct capture_info *info)
{
    return info->recorder_pid != 0 ? info->recorder_pid : INT32_MAX;
}

/* After the options, an info's `command_line` has this and the text of each script of --also. */
#define CAPTURE_SCRIPT_MARK "script "

/* The program's text in an item of `command_line`, or NULL. */
static inline const char *capture_program_in(const char *item)
{
    bool is_program = strncmp(item, "-n ", strlen("-n ")) == 0 ||
                      strncmp(item, CAPTURE_SCRIPT_MARK, strlen(CAPTURE_SCRIPT_MARK)) == 0;
    return is_program ? strchr(item, ' ') + 1 : NULL;
}

/* A path that was too long to take whole has "..." in place of its beginning. */
static inline bool capture_path_is_cut(const char *path)
{
    return strncmp(path, ".../", 4) == 0;
}

/* Whether the first `most` bytes of the original are not all in the blob. */
static inline bool capture_blob_is_short(const struct capture_blob *blob, uint64_t most)
{
    return blob->truncated && (blob->size < most || capture_path_is_cut(blob->bytes));
}

static inline bool capture_ancestors_are_cut(const struct capture_thread *thread)
{
    return thread->ancestor_count == CAPTURE_MAX_ANCESTORS && capture_lacks_ancestors(thread);
}

#endif
