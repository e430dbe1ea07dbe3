/*
 * One program over many recordings. If its events only aggregate, each recording runs apart and the
 * rows are merged. Otherwise all their events go to one engine, in wall-clock order.
 */
#include "analyze/fleet/order.h"
#include "analyze/fleet/total.h"

struct analyze_fleet {
    struct analyze_fleet_setup setup;
    struct capture_set set;
    struct total total;
};

struct analyze_fleet *analyze_fleet_open(const struct analyze_fleet_setup *setup,
                                         struct error *error)
{
    struct analyze_fleet *fleet = calloc(1, sizeof *fleet);
    if (!fleet) {
        error_begin_no_memory(error);
        return NULL;
    }
    fleet->setup = *setup;
    total_open(&fleet->total, &fleet->setup);
    const struct capture_strings *paths = &setup->source.paths;
    if (capture_set_open(&fleet->set, paths->items, setup->merges ? 0 : paths->count, error))
        return fleet;
    analyze_fleet_close(fleet);
    return NULL;
}

void analyze_fleet_close(struct analyze_fleet *fleet)
{
    if (!fleet)
        return;
    total_close(&fleet->total);
    capture_set_close(&fleet->set);
    free(fleet);
}

size_t analyze_fleet_recording_count(const struct analyze_fleet *fleet)
{
    return fleet->set.recordings.count;
}

static void add_field(struct buffer *line, const char *text, char end)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '\\')
            buffer_printf(line, "\\x%02x", *c);
        else
            buffer_add_char(line, (char)*c);
    }
    buffer_add_char(line, end);
}

void analyze_fleet_list(const struct analyze_fleet *fleet, struct buffer *out)
{
    VECTOR_EACH(file, &fleet->set.files) {
        for (size_t i = 0; !file->problem && i < sizeof file->recording; i++)
            buffer_printf(out, "%02x", file->recording[i]);
        add_field(out, file->problem ? "-" : "", '\t');
        add_field(out, file->problem ? file->problem : file->host, '\t');
        add_field(out, file->path, '\n');
    }
}

static bool conclude(struct total *total, struct analyze_result *result, struct error *error)
{
    if (!total->setup->makes_partial)
        return total_answer(total, NULL, 0, result, error);
    result->is_incomplete = total->partial.is_incomplete;
    return total_check(total, error);
}

static bool merge(struct total *total, struct analyze_result *result, struct error *error)
{
    const struct capture_strings *paths = &total->setup->source.paths;
    for (size_t i = 0; i < paths->count; i++)
        if (!total_add_partial(total, paths->items[i], error))
            return false;
    return conclude(total, result, error);
}

static bool is_interrupted(const struct analyze_fleet_setup *setup)
{
    return setup->options.interrupted && *setup->options.interrupted;
}

static void show_progress(const struct analyze_fleet_setup *setup, size_t done, size_t count)
{
    if (setup->progress)
        setup->progress(setup->context, done, count);
}

static bool run_apart(struct total *total, const struct capture_set *set,
                      struct analyze_result *result, struct error *error)
{
    const struct analyze_fleet_setup *setup = total->setup;
    size_t done = 0, count = set->recordings.count;
    bool ok = true;
    for (; ok && done < count && !is_interrupted(setup); done++) {
        show_progress(setup, done, count);
        ok = total_add_recording(total, &set->recordings.items[done], error);
    }
    show_progress(setup, count, count);
    if (ok && is_interrupted(setup) && setup->makes_partial)
        return error_set(error, "interrupted, so no partial was written");
    if (ok && done < count) {
        struct error reason;
        error_begin(&reason, 0, "%zu of %zu recordings, after an interrupt", count - done, count);
        ok = total_leave_out(total, reason.message, error);
    }
    return ok && conclude(total, result, error);
}

static bool enlist(struct total *total, struct share *share, const struct share *first,
                   const struct capture_recording *recording, struct error *error)
{
    if (!share_open(share, total->setup, recording, error))
        return false;
    const struct analyze_query *query = share->query;
    if (fleet_meaning_of(query->program) != fleet_meaning_of(first->query->program)) {
        error_begin(error, 0,
                    "its kernel, $target or macro arguments give the program another meaning "
                    "than over %s, and one program must run over all",
                    first->capture->source.name);
        return error_hint(error, "a program whose events only aggregate has no such limit");
    }
    struct partial_piece piece = share_piece(share, recording->name);
    total->partial.shape = fleet_shape_of(query->program);
    return (partial_add_piece(&total->partial, &piece) || error_no_memory(error)) &&
           partial_offer_outline(&total->partial, &piece, &query->catalog, query->program, error);
}

static bool run_together(struct total *total, const struct capture_set *set,
                         struct analyze_result *result, struct error *error)
{
    size_t count = set->recordings.count;
    struct share *shares = calloc(count, sizeof *shares);
    struct fleet_member *members = calloc(count, sizeof *members);
    bool ok = (shares && members) || error_no_memory(error);
    for (size_t i = 0; ok && i < count; i++) {
        const struct capture_recording *recording = &set->recordings.items[i];
        ok = enlist(total, &shares[i], shares, recording, error) ||
             error_wrap(error, "%s", recording->name);
        if (ok)
            members[i] = (struct fleet_member){recording->name, shares[i].query->feed,
                                               &shares[i].query->catalog};
    }
    ok = ok && total_answer(total, members, count, result, error);
    for (size_t i = 0; shares && i < count; i++)
        share_close(&shares[i]);
    free(shares);
    free(members);
    return ok;
}

static bool choose_way(const struct analyze_fleet_setup *setup,
                       const struct capture_recording *recording, bool *is_apart,
                       struct error *error)
{
    struct notes notes = setup->options.tuning.explains ? setup->options.notes : (struct notes){0};
    struct share share;
    bool ok = share_open(&share, setup, recording, error);
    *is_apart = ok && fleet_is_mergeable(share.query->program, error);
    share_close(&share);
    if (!ok)
        return error_wrap(error, "%s", recording->name);
    if (*is_apart)
        note(&notes, "each recording runs apart, and the aggregations are merged");
    else
        note(&notes, "the recordings run together, in wall-clock order: %s", error->message);
    return *is_apart || setup->options.tuning.path != ANALYZE_PATH_COLUMNAR ||
           error_wrap(error, "cannot take the columnar path");
}

static bool plan(const struct analyze_fleet *fleet, bool *is_apart, struct error *error)
{
    const struct capture_recording *recordings = fleet->set.recordings.items;
    size_t count = fleet->set.recordings.count;
    if (fleet->setup.request.source_count == 0) {
        if (count < 2)
            return error_set(error, "a fleet needs a program");
        error_begin(error, 0, "%s and %s are different recordings, each with a program of its own",
                    recordings[0].name, recordings[1].name);
        return error_hint(error, "give one program for all with -n or -s");
    }
    *is_apart = true;
    return fleet->setup.makes_partial || count == 0 ||
           choose_way(&fleet->setup, recordings, is_apart, error);
}

bool analyze_fleet_check(struct analyze_fleet *fleet, struct error *error)
{
    bool is_apart;
    if (!plan(fleet, &is_apart, error))
        return false;
    VECTOR_EACH(file, &fleet->set.files)
        if (file->problem)
            return error_set(error, "%s", file->problem);
    VECTOR_EACH(recording, &fleet->set.recordings) {
        struct share share;
        bool ok = share_open(&share, &fleet->setup, recording, error) &&
                  analyze_check(share.query, error);
        share_close(&share);
        if (!ok)
            return error_wrap(error, "%s", recording->name);
    }
    return true;
}

bool analyze_fleet_run(struct analyze_fleet *fleet, struct analyze_result *result,
                       struct error *error)
{
    struct total *total = &fleet->total;
    bool is_apart;
    *result = (struct analyze_result){0};
    if (fleet->setup.merges)
        return merge(total, result, error);
    if (!plan(fleet, &is_apart, error))
        return false;
    VECTOR_EACH(file, &fleet->set.files)
        if (file->problem && !total_leave_out(total, file->problem, error))
            return false;
    return is_apart ? run_apart(total, &fleet->set, result, error)
                    : run_together(total, &fleet->set, result, error);
}

void analyze_fleet_write_partial(const struct analyze_fleet *fleet, struct buffer *out)
{
    partial_write(&fleet->total.partial, fleet->total.rows, out);
}

void analyze_fleet_note_warnings(struct analyze_fleet *fleet)
{
    partial_report(&fleet->total.partial, &fleet->setup.options.notes);
}
