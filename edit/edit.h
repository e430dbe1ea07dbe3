/*
 * Makes a new capture of others. Each function writes a whole capture, with a recording id of its
 * own, and changes no input. Damage in an input is no failure: it becomes a note, and a loss in
 * the new capture. After a failure the caller discards what was written.
 */
#ifndef EDIT_EDIT_H
#define EDIT_EDIT_H

#include "base/buffer.h"
#include "base/notes.h"
#include "format/moment.h"
#include "format/writer.h"

struct edit_job {
    struct capture_strings inputs; /* at least one: files, directories, or - for standard input */
    struct notes notes;
    /* Called once the inputs are open and the request fits them, so a refusal creates no file. */
    bool (*open_output)(void *context, struct capture_sink *sink, struct error *error);
    void *context;

    uint64_t event_count; /* the result: how many were written */
};

struct edit_pids {
    const uint32_t *items;
    size_t count;
};

/* An event stays if it is within the time, of any process named, and of any probe named. */
struct edit_selection {
    struct moment from, to;           /* either may be unset */
    struct edit_pids pids, trees;     /* processes alone, and with their descendants */
    struct capture_strings execnames; /* globs for the names of threads */
    struct capture_strings procnames; /* and of processes */
    struct capture_strings probes;    /* descriptions, as in syscall::read:entry */
};

struct edit_redaction {
    struct capture_strings kept; /* names and paths that stay as they are */
    const char *key_file;        /* the secret behind the tokens; NULL for a random one */
    struct buffer *table; /* unless NULL, it gets a line for each token: that, a tab, its name */
};

/* Copies all that can be read of one recording. */
bool edit_repair(struct edit_job *job, struct error *error);

/* Copies part of one recording, and stores in the copy what was left out. */
bool edit_cut(struct edit_job *job, const struct edit_selection *selection, struct error *error);

/* Joins recordings from one boot of a machine in time order. Fails if two hold the same event. */
bool edit_merge(struct edit_job *job, struct error *error);

/* Copies one recording, with tokens in place of names, paths, buffers and addresses. */
bool edit_redact(struct edit_job *job, const struct edit_redaction *redaction, struct error *error);

/*
 * For a flight recorder. `carried` is a small capture, at first empty, of the events with which
 * intervals began that are still open. This brings it up to the end of `forgotten`, which holds the
 * recording's next segments. `keeps_finished` takes each thread's last event at every probe, for a
 * program whose variables may outlast a call. After a failure `carried` is empty.
 */
bool edit_carry(struct buffer *carried, const struct buffer *forgotten, bool keeps_finished,
                struct error *error);

#endif
