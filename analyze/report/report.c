#include "analyze/report/report.h"

#include <errno.h>
#include <stdio.h>

#include "analyze/query/advice.h"
#include "base/units.h"

/* What one panel's replay needs only while it runs. */
struct trial {
    const struct report_setup *setup;
    struct report_section *section;
    struct feed *feed;
    struct catalog catalog;
    struct replay *replay;
};

static bool place(const struct report_setup *setup, const struct moment *moment, uint64_t *time,
                  struct error *error)
{
    const struct capture_info *info = setup->catalog->info;
    const struct capture_status *status = capture_reader_status(setup->catalog->reader);

    if (moment->kind != MOMENT_UNSET &&
        !moment_resolve(moment, info, status, info->wall_offset, time, error))
        return false;
    *time = MAX_OF(MIN_OF(*time, status->end_time), status->start_time);
    return true;
}

/* The least of 1, 2, 5, 10, 20 and so on that leaves few enough columns. */
static uint64_t choose_step(uint64_t duration)
{
    static const uint64_t leads[] = {1, 2, 5};

    for (uint64_t power = NS_PER_US;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(leads); i++)
            if (duration / (leads[i] * power) < REPORT_MAX_COLUMNS - 1)
                return leads[i] * power;
}

static bool lay_out_time(struct report *report, struct error *error)
{
    const struct report_setup *setup = &report->setup;

    report->start_time = capture_reader_status(setup->catalog->reader)->start_time;
    report->until = UINT64_MAX;
    if (!place(setup, &setup->from, &report->from, error) ||
        !place(setup, &setup->to, &report->until, error))
        return false;
    report->until = MAX_OF(report->until, report->from);
    report->step = choose_step(report->until - report->from);
    report->first_column = (report->from - report->start_time) / report->step;
    report->column_count =
        (uint32_t)((report->until - report->start_time) / report->step - report->first_column + 1);
    return true;
}

static void keep_note(void *context, const char *text)
{
    struct report_section *section = context;

    section->has_lost_note |= interner_add(&section->notes, text, strlen(text)) == INTERNER_NONE;
}

static bool discard(void *context, const void *bytes, size_t size, struct error *error)
{
    (void)context, (void)bytes, (void)size, (void)error;
    return true;
}

static bool compile(struct trial *trial, struct error *error)
{
    struct report_section *section = trial->section;
    char name[64], path[sizeof name + 2];

    snprintf(name, sizeof name, "%s.d", section->panel->name);
    struct d_source source = {.flag = 's', .name = name, .text = buffer_text(&section->program)};
    struct d_request request = {.sources = &source, .source_count = 1};
    /* The page says to save the program under this name, which may also be a sample's. */
    snprintf(path, sizeof path, "./%s", name);
    source.name = path;
    advice_record_command(&request, trial->catalog.info, &section->record_command);
    source.name = name;
    if (section->program.failed || section->record_command.failed)
        return error_no_memory(error);
    return (section->compiled = catalog_compile(&trial->catalog, &request, error)) != NULL;
}

static bool open_replay(struct trial *trial, struct interner *labels, struct error *error)
{
    const struct report_setup *setup = trial->setup;
    struct report_section *section = trial->section;

    if (section->panel->subject != SUBJECT_SYSTEM)
        trial->catalog.passed_over.count = 0;
    if (!compile(trial, error) ||
        !results_open(&section->results, section->compiled, labels, error))
        return false;

    const struct replay_setup replay = {
        .program = section->compiled,
        .catalog = &trial->catalog,
        .feed = trial->feed,
        .is_own = section->panel->subject == SUBJECT_RECORDED_EVENTS,
        .from = setup->from,
        .to = setup->to,
        .narrowing = setup->narrowing,
        .sink = {.write = discard},
        .style = &section->results.style,
        .debug_files = setup->debug_files,
        .tuning = {.thread_count = setup->tuning.thread_count,
                   .avoids_vectors = setup->tuning.avoids_vectors},
        .notes = {keep_note, section},
        .interrupted = setup->interrupted,
    };
    return (trial->replay = replay_open(&replay, error)) != NULL;
}

/* Drops a leading "cpu.d:5: ". */
static const char *without_place(const char *message, const struct panel *panel)
{
    const char *space = strchr(message, ' ');

    return space && strncmp(message, panel->name, strlen(panel->name)) == 0 && space[-1] == ':'
               ? space + 1
               : message;
}

/* A program that the capture cannot answer is no failure, unless any capture should answer it. */
static bool answer(struct trial *trial, struct interner *labels, struct error *error)
{
    struct report_section *section = trial->section;
    struct analyze_result result;

    if (!open_replay(trial, labels, error)) {
        if (section->panel == report_panels || error->system_code == ENOMEM)
            return false;
        buffer_add_string(&section->absence, without_place(error->message, section->panel));
        return !section->absence.failed || error_no_memory(error);
    }
    if (!replay_run(trial->replay, &result, error))
        return false;
    section->is_incomplete = result.is_incomplete;
    return !section->has_lost_note || error_no_memory(error);
}

static bool make_section(struct report *report, struct report_section *section, struct error *error)
{
    const struct report_setup *setup = &report->setup;
    struct trial trial = {.setup = setup, .section = section};

    panel_write_program(section->panel, setup->catalog, report->step, &section->program);
    bool ok = (trial.feed = feed_open_source(setup->source, error)) &&
              catalog_open(&trial.catalog, feed_reader(trial.feed), error) &&
              answer(&trial, &report->labels, error);
    replay_close(trial.replay);
    catalog_close(&trial.catalog);
    feed_close(trial.feed);
    return ok;
}

bool report_make(struct report *report, const struct report_setup *setup, struct error *error)
{
    *report = (struct report){.setup = *setup};
    if (!lay_out_time(report, error))
        return false;
    if (!(report->sections = calloc(report_panel_count, sizeof *report->sections)))
        return error_no_memory(error);
    while (report->section_count < report_panel_count) {
        struct report_section *section = &report->sections[report->section_count];
        section->panel = &report_panels[report->section_count++];
        if (!make_section(report, section, error))
            return false;
        if (setup->interrupted && atomic_load(setup->interrupted))
            return error_set(error, "interrupted, so nothing is written");
        report->is_incomplete |= section->is_incomplete;
    }
    return true;
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->section_count; i++) {
        struct report_section *section = &report->sections[i];
        results_close(&section->results);
        if (section->compiled)
            d_program_free(section->compiled);
        buffer_free(&section->program);
        buffer_free(&section->record_command);
        buffer_free(&section->absence);
        interner_free(&section->notes);
    }
    free(report->sections);
    interner_free(&report->labels);
}

bool report_visit_notes(const struct report *report, const struct notes *visitor)
{
    struct interner seen = {0};
    bool ok = true;

    for (size_t i = 0; i < report->section_count; i++) {
        VECTOR_EACH(text, &report->sections[i].notes.entries) {
            size_t count = seen.entries.count;
            uint32_t number = interner_add(&seen, text->bytes, text->size);
            ok &= number != INTERNER_NONE;
            if (number == count)
                visitor->write(visitor->context, text->bytes);
        }
    }
    interner_free(&seen);
    return ok;
}
