/*
 * A flight recorder forgets its oldest events, and with them the beginnings of the calls and waits
 * that are still going on. This picks those beginnings out of what is about to be forgotten.
 *
 * Each event that may begin something has a place, such as "this thread's system call". A later
 * event takes the place over, or leaves it empty. The first pass finds the event that each place
 * ends up with, and the second copies those events.
 */
#include "edit/carry.h"

#include <errno.h>
#include <sys/random.h>

#include "base/hash.h"
#include "base/probe_names.h"
#include "edit/translator.h"
#include "format/probes.h"

enum {
    MOST_CARRIED = 1 << 15, /* events; past this, the oldest are dropped */
    STATE_ZOMBIE = 3,       /* D's SZOMB */
};

/* What a probe's events do. */
struct role {
    uint64_t place;      /* 0 if they are never carried */
    bool is_by_argument; /* the place belongs to arg0, and not to the thread */
    bool empties, ends_thread;
    uint32_t state_field; /* has STATE_ZOMBIE at a thread's last event; or CAPTURE_NO_FIELD */
};

struct part {
    struct capture_reader *reader;
    struct role *roles;
    struct capture_need *needs;
    struct capture_selection selection;
};

struct carry {
    bool keeps_finished;
    uint64_t until; /* events from here on are still in the window */
    VECTOR(struct part) parts;
    struct capture_merge *merge;
    struct map places;      /* the time of the event that each has */
    struct map exited;      /* incarnations */
    uint64_t earliest;      /* before it, the end of an interval may be among lost events */
    VECTOR(uint64_t) times; /* of the events to copy, in order */
    struct capture_writer *writer;
    struct id_translator translator;
    uint64_t watermark;
    int64_t wall_offset;
};

/* Intervals that belong to a request, which any thread may end. */
static const struct {
    const char *provider, *begins, *ends;
} requests[] = {{"io", "start", "done"}};

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return hash_bytes(text, strlen(text), seed) | 1;
}

static struct role role_of(const struct capture_probe *probe, bool keeps_finished)
{
    struct role role = {.ends_thread = capture_probe_ends_thread(probe),
                        .state_field = CAPTURE_NO_FIELD};
    uint64_t provider = hash_text(probe->provider, 0);
    if (strcmp(probe->name, "off-cpu") == 0)
        role.state_field = capture_find_field(probe, "curlwpsinfo->pr_state", FIELD_INTEGER);
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        bool ends = strcmp(probe->name, requests[i].ends) == 0;
        if (strcmp(probe->provider, requests[i].provider) == 0 && probe->argument_count > 0 &&
            probe->arguments[0].field != CAPTURE_NO_FIELD &&
            (ends || strcmp(probe->name, requests[i].begins) == 0))
            return (struct role){provider, true, ends, .state_field = CAPTURE_NO_FIELD};
    }
    if (!keeps_finished && capture_probe_is(probe, PROBE_IS_SYSTEM_CALL)) {
        role.place = provider;
        role.empties = capture_probe_is(probe, PROBE_IS_RETURN);
    } else if (keeps_finished || strcmp(probe->provider, "sched") == 0 ||
               capture_probe_is(probe, PROBE_IS_IN_FUNCTION) ||
               probe_is_in_process(probe->provider)) {
        role.place = capture_probe_is(probe, PROBE_IS_MEMORY_SAMPLE) ? 0 : probe->index + 1;
    }
    return role;
}

/* Takes the reader, which is NULL if it could not be opened. */
static bool add_part(struct carry *carry, struct capture_reader *reader, struct error *error)
{
    if (!reader)
        return false;
    if (VECTOR_PUSH(&carry->parts, (struct part){.reader = reader}))
        return true;
    capture_reader_close(reader);
    return error_no_memory(error);
}

static bool add_bytes(struct carry *carry, const void *bytes, size_t size, struct error *error)
{
    return add_part(carry, capture_reader_open_memory(bytes, size, NULL, error), error);
}

static bool assign_roles(const struct carry *carry, struct part *part, struct error *error)
{
    uint32_t count = capture_reader_probe_count(part->reader);
    part->roles = calloc(count + 1, sizeof *part->roles);
    part->needs = calloc(count + 1, sizeof *part->needs);
    part->selection = (struct capture_selection){part->needs, count};
    if (!part->roles || !part->needs)
        return error_no_memory(error);
    for (uint32_t i = 0; i < count; i++) {
        const struct capture_probe *probe = capture_reader_probe(part->reader, i);
        struct role role = part->roles[i] = role_of(probe, carry->keeps_finished);
        part->needs[i] =
            (struct capture_need){role.place || role.ends_thread, .time = true, .thread = true};
        if (role.is_by_argument)
            capture_need_field(&part->needs[i], probe->arguments[0].field);
        if (role.state_field != CAPTURE_NO_FIELD)
            capture_need_field(&part->needs[i], role.state_field);
    }
    return true;
}

static uint64_t incarnation_of(const struct capture_round *round, const struct capture_event *event)
{
    return round->segment->threads[event->thread].incarnation;
}

static uint64_t place_of(const struct role *role, const struct capture_round *round,
                         const struct capture_event *event)
{
    uint64_t owner = role->is_by_argument ? event->values[event->probe->arguments[0].field]
                                          : incarnation_of(round, event);
    return hash_integer(owner) + role->place;
}

static bool follow_event(struct carry *carry, const struct role *role,
                         const struct capture_round *round, const struct capture_event *event)
{
    if (role->ends_thread ||
        (role->state_field != CAPTURE_NO_FIELD && event->values[role->state_field] == STATE_ZOMBIE))
        return map_insert(&carry->exited, incarnation_of(round, event)) != NULL;
    struct map_entry *entry = map_insert(&carry->places, place_of(role, round, event));
    if (entry)
        entry->number = role->empties ? 0 : event->time;
    return entry != NULL;
}

static bool follow_round(struct carry *carry, const struct part *part,
                         const struct capture_round *round, struct error *error)
{
    for (size_t i = 0; i < round->loss_count; i++)
        if (round->losses[i].from < carry->until)
            carry->earliest = MAX_OF(carry->earliest, round->losses[i].until);
    carry->watermark = MIN_OF(round->watermark, carry->until);
    carry->wall_offset = round->wall_offset;
    if (!capture_merge_load(carry->merge, round, &part->selection, error))
        return false;
    for (const struct capture_event *event; (event = capture_merge_next(carry->merge));)
        if (event->time < carry->until &&
            !follow_event(carry, &part->roles[event->probe->index], round, event))
            return error_no_memory(error);
    return true;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Lists the times of the events to copy, latest last. */
static bool choose(struct carry *carry, struct error *error)
{
    for (const struct map_entry *entry = NULL; (entry = map_next(&carry->places, entry));)
        if (entry->number > carry->earliest && !VECTOR_PUSH(&carry->times, entry->number))
            return error_no_memory(error);
    VECTOR_SORT(&carry->times, compare_times);
    return true;
}

static bool has_chosen(const struct carry *carry, const struct capture_round *round)
{
    VECTOR_EACH(time, &carry->times)
        if (*time >= round->start_time)
            return *time <= round->watermark;
    return false;
}

static bool is_chosen(const struct carry *carry, const struct role *role,
                      const struct capture_round *round, const struct capture_event *event)
{
    const struct map_entry *entry =
        role->place ? map_find(&carry->places, place_of(role, round, event)) : NULL;
    return entry && entry->number == event->time && event->time > carry->earliest &&
           (role->is_by_argument || !map_find(&carry->exited, incarnation_of(round, event)));
}

static bool copy_round(struct carry *carry, const struct part *part,
                       const struct capture_round *round, struct error *error)
{
    if (!has_chosen(carry, round))
        return true;
    if (!capture_merge_load(carry->merge, round, NULL, error))
        return false;
    bool ok = translator_enter(&carry->translator, round->segment);
    for (const struct capture_event *event; ok && (event = capture_merge_next(carry->merge));)
        if (is_chosen(carry, &part->roles[event->probe->index], round, event))
            translator_append(&carry->translator, event, event->probe->index, false);
    return (ok && !carry->translator.out_of_memory) || error_no_memory(error);
}

typedef bool round_visitor(struct carry *carry, const struct part *part,
                           const struct capture_round *round, struct error *error);

static bool visit_rounds(struct carry *carry, round_visitor *visit, struct error *error)
{
    bool ok = true;
    VECTOR_EACH(part, &carry->parts) {
        const struct capture_round *round;
        capture_reader_rewind(part->reader);
        capture_reader_limit_time(part->reader, 0, carry->until);
        while (ok && (ok = capture_reader_next(part->reader, &round, error)) && round) {
            ok = visit(carry, part, round, error);
            capture_round_release(round);
        }
        /* Every reader numbers its segments from 1. */
        carry->translator.serial = 0;
    }
    return ok;
}

/* The window itself describes the recording, so the copy has only what a reader insists on. */
static bool open_writer(struct carry *carry, struct buffer *out, struct error *error)
{
    const struct capture_reader *latest = carry->parts.items[carry->parts.count - 1].reader;
    struct capture_info info = *capture_reader_info(latest);
    info.types_size = info.source_count = info.other_probes.count = 0;
    if (getrandom(info.recording, CAPTURE_LINEAGE, 0) != CAPTURE_LINEAGE)
        return error_system(error, errno, "cannot get random bytes");
    carry->writer = capture_writer_open(&info, capture_sink_for_buffer(out), error);
    carry->translator.writer = carry->writer;
    bool ok = carry->writer != NULL;
    for (uint32_t i = 0; ok && i < capture_reader_probe_count(latest); i++)
        ok = capture_writer_add_probe(carry->writer, capture_reader_probe(latest, i), error);
    return ok;
}

static void carry_free(struct carry *carry)
{
    translator_free(&carry->translator);
    capture_writer_close(carry->writer);
    capture_merge_close(carry->merge);
    VECTOR_EACH(part, &carry->parts) {
        capture_reader_close(part->reader);
        free(part->roles);
        free(part->needs);
    }
    VECTOR_FREE(&carry->parts);
    VECTOR_FREE(&carry->times);
    map_free(&carry->places);
    map_free(&carry->exited);
}

static bool write_latest(struct carry *carry, size_t most, struct buffer *out, struct error *error)
{
    if (carry->times.count > most)
        carry->earliest = carry->times.items[carry->times.count - most - 1];
    translator_free(&carry->translator);
    capture_writer_close(carry->writer);
    carry->translator = (struct id_translator){0};
    carry->writer = NULL;
    out->size = 0;
    return open_writer(carry, out, error) && visit_rounds(carry, copy_round, error) &&
           capture_writer_end_round(carry->writer, carry->watermark, carry->wall_offset, error) &&
           capture_writer_finish(carry->writer, "", error);
}

/* Large events, such as those with copied memory, may not all fit. The oldest then go first. */
static bool write_carried(struct carry *carry, struct buffer *out, struct error *error)
{
    VECTOR_EACH(part, &carry->parts)
        if (!assign_roles(carry, part, error))
            return false;
    if (!(carry->merge = capture_merge_open(error)) || !visit_rounds(carry, follow_round, error) ||
        !choose(carry, error))
        return false;
    for (size_t most = MIN_OF(carry->times.count, (size_t)MOST_CARRIED);; most /= 2) {
        if (!write_latest(carry, most, out, error))
            return false;
        if (out->size <= CAPTURE_MAX_CARRIED)
            return true;
        if (most == 0)
            return error_set(error, "they take too much room");
    }
}

/* Which variables the recording's program has is not known here, so finished events are kept. */
bool carry_until(struct capture_strings paths, const struct capture_status *window, uint64_t time,
                 struct buffer *out, struct error *error)
{
    struct carry carry = {.keeps_finished = true, .until = time};
    bool ok = (window->carried_size == 0 ||
               add_bytes(&carry, window->carried, window->carried_size, error)) &&
              add_part(&carry, capture_reader_open(paths.items, paths.count, NULL, error), error) &&
              write_carried(&carry, out, error);
    carry_free(&carry);
    return ok;
}

bool edit_carry(struct buffer *carried, const struct buffer *forgotten, bool keeps_finished,
                struct error *error)
{
    struct carry carry = {.keeps_finished = keeps_finished, .until = UINT64_MAX};
    struct buffer out = {0};
    bool ok = (carried->size == 0 || add_bytes(&carry, carried->data, carried->size, error)) &&
              add_bytes(&carry, forgotten->data, forgotten->size, error) &&
              write_carried(&carry, &out, error);
    carry_free(&carry);
    buffer_free(carried);
    if (ok)
        *carried = out;
    else
        buffer_free(&out);
    return ok;
}
