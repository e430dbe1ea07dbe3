/*
 * The flight recorder. A trigger names a time; once the watermark is far enough past it, the window
 * is copied, which shares its memory, and another thread writes the copy while draining goes on.
 *
 * snapshot() is called by the thread that runs the program, some way behind the writer. So the
 * window is measured back from where that thread is, or from a trigger that is waiting.
 *
 * The thread that saves also goes through the segments that leave the window, and keeps the events
 * with which open intervals began. Each saved window carries those.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "base/thread.h"
#include "base/units.h"
#include "edit/edit.h"
#include "record/output/window.h"
#include "tools/dtrec/output/store.h"

#define NEVER UINT64_MAX
#define MOST_BYTES (256 * MIB)
#define MOST_FORGOTTEN (32 * MIB)
/* What happened just before a signal may still be in the rings. */
#define AFTER_SIGNAL (200 * NS_PER_MS)
#define SHORTEST_CENSUS_PERIOD (2 * NS_PER_SECOND)

struct trigger {
    const char *reason;
    uint64_t delay;
    uint64_t time;   /* NEVER unless it is waiting */
    bool has_census; /* one has been asked for since that time */
};

enum {
    BY_SIGNAL,
    BY_SNAPSHOT,
    TRIGGER_COUNT
};

struct flight {
    const struct output_settings *settings;
    const struct notes *notes;
    struct window window;
    bool has_noted_squeeze;
    bool has_skipped;     /* some forgotten segments were dropped unread */
    uint64_t census_time; /* when the last one was asked for */
    struct trigger triggers[TRIGGER_COUNT];

    /* From the thread that runs the program. */
    _Atomic uint64_t called_at; /* the earliest call that has not been seen, or NEVER */
    _Atomic uint64_t unheeded;
    uint64_t heeded_at; /* that thread's own */

    /* The saving thread has these to itself while `is_saving`. */
    struct file_series series;
    struct pieces forgotten, copy;
    struct buffer carried;
    bool keeps_finished, has_noted_carrying;
    struct capture_ending *ending; /* of the copy; NULL if there is none to save */
    const char *copy_reason;
    uint64_t copy_duration;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_saving;
};

static bool write_round(void *context, const void *bytes, size_t size, struct error *error)
{
    return window_write(&((struct flight *)context)->window, bytes, size, error);
}

static void snapshot(void *context, uint64_t time)
{
    struct flight *flight = context;
    if (flight->heeded_at != NEVER && time - flight->heeded_at < flight->settings->snapshot_every) {
        flight->unheeded++;
        return;
    }
    flight->heeded_at = time;
    uint64_t none = NEVER;
    atomic_compare_exchange_strong(&flight->called_at, &none, time);
}

static void carry_forgotten(struct flight *flight)
{
    struct buffer bytes = {0};
    struct error error;
    if (flight->forgotten.size == 0)
        return;
    pieces_join(&flight->forgotten, &bytes);
    pieces_free(&flight->forgotten);
    if (bytes.failed ? !error_no_memory(&error)
                     : !edit_carry(&flight->carried, &bytes, flight->keeps_finished, &error)) {
        buffer_free(&flight->carried);
        if (!flight->has_noted_carrying)
            note(flight->notes,
                 "a window may lack the events that its open intervals began with: %s",
                 error.message);
        flight->has_noted_carrying = true;
    }
    buffer_free(&bytes);
}

static bool write_to_pieces(void *pieces, const void *bytes, size_t size, struct error *error)
{
    return pieces_add_bytes(pieces, bytes, size) || error_no_memory(error);
}

static bool save(struct flight *flight, struct error *error)
{
    struct cli_output output = {0};
    struct capture_ending *ending = flight->ending;
    flight->ending = NULL;
    carry_forgotten(flight);
    if (!ending)
        return true;
    bool ok = capture_ending_write(ending, flight->carried.data, flight->carried.size,
                                   (struct capture_sink){write_to_pieces, &flight->copy}, error) &&
              store_open_next(&flight->series, CLI_OUTPUT_ATOMIC, &output, error) &&
              (pieces_write(&flight->copy, output.fd) ||
               error_system(error, errno, "cannot write the capture to %s", output.path)) &&
              cli_output_commit(&output, error);
    if (ok) {
        series_account(&flight->series, flight->copy.size);
        note(flight->notes, "wrote the last %s to %s (%s): %s",
             units_duration_text(flight->copy_duration).text, output.path,
             units_size_text(flight->copy.size).text, flight->copy_reason);
    }
    cli_output_close(&output);
    pieces_free(&flight->copy);
    return ok;
}

/* The disk may have room again by the next trigger, so recording goes on. */
static void *save_beside(void *context)
{
    struct flight *flight = context;
    struct error error;
    if (!save(flight, &error))
        note(flight->notes, "a snapshot is lost: %s", error.message);
    flight->is_saving = false;
    return NULL;
}

static void await_saving(struct flight *flight)
{
    if (flight->has_thread)
        pthread_join(flight->thread, NULL);
    flight->has_thread = false;
}

static void hand_over_forgotten(struct flight *flight)
{
    await_saving(flight);
    if (flight->has_skipped)
        buffer_free(&flight->carried);
    flight->has_skipped = false;
    flight->forgotten = flight->window.forgotten;
    flight->window.forgotten = (struct pieces){0};
}

static bool take_copy(struct flight *flight, const struct capture_writer *writer,
                      const char *reason, struct error *error)
{
    flight->copy_reason = reason;
    flight->copy_duration = window_duration(&flight->window);
    return window_copy(&flight->window, &flight->copy, error) &&
           (flight->ending = capture_writer_prepare_ending(writer, reason, error));
}

/* With no reason, the thread only goes through what has been forgotten. */
static bool start_saving(struct flight *flight, const struct capture_writer *writer,
                         const char *reason, struct error *error)
{
    hand_over_forgotten(flight);
    if (reason && !take_copy(flight, writer, reason, error))
        return false;
    flight->is_saving = true;
    return flight->has_thread = thread_start(&flight->thread, save_beside, flight, error);
}

/* Gives the earliest time that a trigger still needs the window before. */
static uint64_t take_triggers(struct flight *flight, const struct store_round *round)
{
    struct trigger *by_signal = &flight->triggers[BY_SIGNAL],
                   *by_call = &flight->triggers[BY_SNAPSHOT];
    if (round->is_signalled && by_signal->time == NEVER)
        by_signal->time = round->watermark;
    if (by_call->time == NEVER)
        by_call->time = atomic_exchange(&flight->called_at, NEVER);
    return MIN_OF(by_signal->time, by_call->time);
}

static void request_census(struct flight *flight, const struct store_round *round)
{
    census_request(round->census, CENSUS_WINDOW);
    flight->census_time = round->watermark;
}

/* With a census in the older half of every window, a reader can tell what grew during it. */
static void keep_census_in_window(struct flight *flight, const struct store_round *round)
{
    uint64_t period = MAX_OF(window_duration(&flight->window) / 2, SHORTEST_CENSUS_PERIOD);
    if (flight->census_time == 0)
        flight->census_time = round->watermark;
    if (round->watermark - flight->census_time >= period && census_taken_by(round->census) != NEVER)
        request_census(flight, round);
}

/*
 * The reason of a trigger that is due, which then waits no longer; or NULL. It is due once its
 * delay has passed, and the window holds the census that the trigger asked for.
 */
static const char *take_due(struct flight *flight, const struct store_round *round)
{
    uint64_t watermark = round->watermark;
    for (struct trigger *trigger = flight->triggers; trigger < flight->triggers + TRIGGER_COUNT;
         trigger++) {
        if (trigger->time != NEVER && !trigger->has_census)
            request_census(flight, round);
        trigger->has_census = trigger->time != NEVER;
        if (trigger->time <= watermark && watermark - trigger->time >= trigger->delay &&
            census_taken_by(round->census) <= watermark) {
            trigger->has_census = false;
            trigger->time = NEVER;
            return trigger->reason;
        }
    }
    return NULL;
}

static void note_squeeze(struct flight *flight)
{
    if (!flight->window.was_squeezed || flight->has_noted_squeeze)
        return;
    flight->has_noted_squeeze = true;
    note(flight->notes,
         "the window is held to %s of memory, which is now only %s; --last SIZE "
         "allows more",
         units_size_text(flight->window.most_bytes).text,
         units_duration_text(window_duration(&flight->window)).text);
}

static bool end_round(void *context, struct store_round *round, struct error *error)
{
    struct flight *flight = context;
    uint64_t horizon = take_triggers(flight, round);
    horizon = MIN_OF(horizon, MIN_OF(round->watermark, round->examined));
    if (!window_end_round(&flight->window, round->writer, round->watermark, horizon, error))
        return false;
    note_squeeze(flight);
    const char *reason = flight->is_saving ? NULL : take_due(flight, round);
    keep_census_in_window(flight, round);
    if (reason && !flight->series.is_stream)
        return start_saving(flight, round->writer, reason, error);
    round->stop_reason = reason;
    struct pieces *forgotten = &flight->window.forgotten;
    if (!flight->is_saving)
        return forgotten->size == 0 || start_saving(flight, NULL, NULL, error);
    /* A disk that hangs must not make the memory grow for ever. */
    if (forgotten->size > MOST_FORGOTTEN) {
        pieces_free(forgotten);
        flight->has_skipped = true;
    }
    return true;
}

static bool finish(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error)
{
    struct flight *flight = context;
    uint64_t unheeded = flight->unheeded;
    if (unheeded > 0)
        note(flight->notes, "ignored %" PRIu64 " call%s of snapshot() within %s of another",
             unheeded, unheeded == 1 ? "" : "s",
             units_duration_text(flight->settings->snapshot_every).text);
    if (flight->window.segments.count == 0)
        return true;
    hand_over_forgotten(flight);
    return take_copy(flight, writer, reason, error) && save(flight, error);
}

static void close_flight(void *context)
{
    struct flight *flight = context;
    await_saving(flight);
    pieces_free(&flight->copy);
    pieces_free(&flight->forgotten);
    buffer_free(&flight->carried);
    window_free(&flight->window);
    series_close(&flight->series);
    free(flight);
}

bool flight_store_open(struct store *store, const struct output_settings *settings,
                       bool has_variables, const struct notes *notes, struct error *error)
{
    struct flight *flight = malloc(sizeof *flight);
    if (!flight)
        return error_no_memory(error);
    *flight = (struct flight){
        .settings = settings,
        .notes = notes,
        .keeps_finished = has_variables,
        .window = {.duration = settings->last.nanoseconds,
                   .most_bytes = settings->last.bytes ? settings->last.bytes : MOST_BYTES},
        .triggers = {[BY_SIGNAL] = {"SIGUSR1 was received", AFTER_SIGNAL, NEVER},
                     [BY_SNAPSHOT] = {"snapshot() was called", settings->snapshot_after, NEVER}},
        .called_at = NEVER,
        .heeded_at = NEVER,
    };
    *store = (struct store){{write_round, flight}, end_round, snapshot, finish, close_flight};
    return store_open_series(&flight->series, settings, error);
}
