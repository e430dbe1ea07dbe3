/* A way to keep a capture: in one file, in rotating files, or in a flight recorder's memory. */
#ifndef TOOLS_DTREC_OUTPUT_STORE_H
#define TOOLS_DTREC_OUTPUT_STORE_H

#include "base/notes.h"
#include "format/writer.h"
#include "record/output/series.h"
#include "record/providers/census/walker.h"
#include "tools/cli/output.h"
#include "tools/dtrec/output/settings.h"

/* What is known after a round. */
struct store_round {
    struct capture_writer *writer;
    uint64_t watermark;
    bool is_signalled; /* SIGUSR1 has come since the last round */
    uint64_t examined; /* snapshot() has been called for all it will be, up to this time */
    struct census_walker *census;

    const char *stop_reason; /* the store sets it if it can take no more */
};

/* All but snapshot() is called on the writer's thread. */
struct store {
    struct capture_sink sink; /* its context is that of the others too */
    /* Either of these two may be NULL. */
    bool (*end_round)(void *context, struct store_round *round, struct error *error);
    void (*snapshot)(void *context, uint64_t time);

    bool (*finish)(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error);
    void (*close)(void *context);
};

/* Fails now if the first file could not be written later. */
bool store_open_series(struct file_series *series, const struct output_settings *settings,
                       struct error *error);
/* `flags` are those of cli_output_open(). */
bool store_open_next(struct file_series *series, unsigned flags, struct cli_output *output,
                     struct error *error);

/* What these are given must outlive the store. */
bool file_store_open(struct store *store, const struct output_settings *settings,
                     struct error *error);
bool rotating_store_open(struct store *store, const struct output_settings *settings,
                         struct error *error);
/* `has_variables` says that the program keeps state from one event to another. */
bool flight_store_open(struct store *store, const struct output_settings *settings,
                       bool has_variables, const struct notes *notes, struct error *error);

#endif
