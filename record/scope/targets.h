/*
 * The processes of -c and -p.
 *
 * A command is forked at once and then waits on a socket, so its pid is known to the compiler and
 * every probe is in place before its first instruction. If the recorder dies first, the socket
 * closes and the command leaves without running.
 */
#ifndef RECORD_SCOPE_TARGETS_H
#define RECORD_SCOPE_TARGETS_H

#include "base/arena.h"
#include "base/notes.h"
#include "base/vector.h"
#include "record/scope/scope.h"

struct target {
    pid_t pid;
    int pidfd;        /* readable once it has exited; -1 after that has been seen */
    int gate;         /* the socket on which a held command waits, or -1 */
    const char *path; /* NULL for -p */
};

/* A zeroed list is empty. The first target is D's $target. */
struct targets {
    VECTOR(struct target) list;
    bool keep_off_stdout; /* commands write to stderr instead, as stdout carries the capture */
    struct arena arena;
};

/* Call before starting threads or changing signal masks and limits: the command inherits them. */
bool targets_add_command(struct targets *targets, const char *text, struct error *error);
bool targets_add_process(struct targets *targets, const char *pid_text, struct error *error);

/* The result points into `targets`. */
bool targets_scope(struct targets *targets, bool is_tree, struct scope_options *scope,
                   struct error *error);

/* Lets the commands run. */
bool targets_release(struct targets *targets, struct error *error);

/* Notes each target that has exited since the last call. True if there are targets and all have. */
bool targets_have_exited(struct targets *targets, const struct notes *notes);

/* Ends the commands that still run, as dtrace(8) does. Processes of -p are left alone. */
void targets_close(struct targets *targets);

#endif
