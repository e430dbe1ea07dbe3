/* What all edits share: a new capture made of the events of others. */
#ifndef EDIT_COPY_H
#define EDIT_COPY_H

#include "edit/edit.h"
#include "edit/redact/redactor.h"
#include "edit/source.h"

enum verdict {
    EVENT_KEEP,
    EVENT_ANONYMIZE, /* keep it, without its thread */
    EVENT_DROP,
    EVENT_REFUSE, /* the error says why */
};

struct copy_plan {
    struct source *sources;
    size_t source_count;
    struct capture_info info; /* the copy gets a recording id of its own */
    uint64_t from, until;
    struct redactor *redactor;

    /* Either may be NULL, to keep everything. */
    void *context;
    bool (*keeps_probe)(void *context, const struct capture_probe *probe);
    enum verdict (*judge)(void *context, const struct source *source, struct error *error);
};

/* A plan that copies all of one source. */
struct copy_plan copy_plan_of(struct source *source);

/* Opens the job's output, writes the capture, and sets the job's count of events. */
bool copy_write(const struct copy_plan *plan, struct edit_job *job, struct error *error);

#endif
