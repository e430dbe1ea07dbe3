/*
 * What the names in a probe's definition mean. The recorder, the importers and the analyzer must
 * agree on these, so none of them spells the names out.
 */
#ifndef FORMAT_PROBES_H
#define FORMAT_PROBES_H

#include "format/model.h"

/* The flags that follow from a probe's provider and name. */
uint32_t capture_probe_flags(const char *provider, const char *name);

/* Whether the probe has all of these flags. */
static inline bool capture_probe_is(const struct capture_probe *probe, uint32_t flags)
{
    return (probe->flags & flags) == flags;
}

/* Whether the probe fires only in a thread that is exiting. */
bool capture_probe_ends_thread(const struct capture_probe *probe);

/* The fields behind built-in variables. */
#define FIELD_NAME_ERRNO "errno"
#define FIELD_NAME_STACK "stack"
#define FIELD_NAME_USER_STACK "ustack"
#define FIELD_NAME_VTIMESTAMP "vtimestamp"

/* The number of the field with this name and kind, or CAPTURE_NO_FIELD. */
uint32_t capture_find_field(const struct capture_probe *probe, const char *name,
                            enum capture_field_kind kind);

/*
 * An event may describe several open files, which are numbered from 0. The field "fds[N]" holds the
 * descriptor of file N, and "fds[N].fi_name" and the like hold the members of its fileinfo_t.
 */
struct file_field_name {
    char text[128];
};

/* A NULL member names the descriptor's field, and "" gives the prefix of all members' names. */
struct file_field_name capture_file_field_name(uint32_t file, const char *member);
bool capture_is_file_field(const struct capture_field *field);

#endif
