#include "analyze/report/figures.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "analyze/linux/errors.h"
#include "analyze/replay/narrowing.h"
#include "format/lacks.h"

static struct unit_text grouped_text(int64_t value)
{
    struct unit_text result = {0};
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRId64, value);

    for (int i = 0, at = 0; i < count; i++) {
        if (i > (value < 0) && (count - i) % 3 == 0)
            result.text[at++] = ',';
        result.text[at++] = digits[i];
    }
    return result;
}

struct unit_text figure_text(int64_t value, enum view_unit unit)
{
    struct unit_text result;

    if (value >= 0 && unit == UNIT_NANOSECONDS)
        return units_duration_text((uint64_t)value);
    if (value >= 0 && unit == UNIT_BYTES)
        return units_size_text((uint64_t)value);
    if (unit != UNIT_ERRNO || !linux_error((uint64_t)value))
        return grouped_text(value);
    snprintf(result.text, sizeof result.text, "%s", linux_error((uint64_t)value)->name);
    return result;
}

const struct result_table *figure_table(const struct report_section *section,
                                        const struct view_column *column)
{
    return column->aggregation ? results_find(&section->results, column->aggregation) : NULL;
}

bool figure_has_rows(const struct report_section *section, const struct view *view)
{
    const struct result_table *table = figure_table(section, view->columns);

    return table && result_row_count(table) > 0;
}

bool figure_section_has_rows(const struct report_section *section)
{
    for (size_t i = 0; i < PANEL_MAX_VIEWS; i++)
        if (figure_has_rows(section, &section->panel->views[i]))
            return true;
    return false;
}

const char *figure_key(const struct report *report, const struct result_table *table, uint32_t row,
                       const struct view *view, uint32_t index, struct unit_text *room)
{
    const char *text = label_text(&report->labels, result_key(table, row, index).labels[0]);

    if (view->keys[index].unit == UNIT_COUNT)
        return text;
    *room = figure_text(strtoll(text, NULL, 10), view->keys[index].unit);
    return room->text;
}

struct ranking figure_rank(const struct result_table *table)
{
    struct ranking ranking = {0};

    for (uint32_t row = 0; row < result_row_count(table); row++) {
        int64_t value = result_value(table, row)->number;
        uint32_t at = ranking.count;
        ranking.total = result_add(ranking.total, value);
        ranking.count += ranking.count < RANKING_SIZE;
        for (; at > 0 && result_value(table, ranking.rows[at - 1])->number < value; at--)
            if (at < RANKING_SIZE)
                ranking.rows[at] = ranking.rows[at - 1];
        if (at < RANKING_SIZE)
            ranking.rows[at] = row;
    }
    ranking.rest_count = result_row_count(table) - ranking.count;
    return ranking;
}

uint32_t figure_column(const struct report *report, struct result_key key)
{
    uint64_t column = strtoull(label_text(&report->labels, key.labels[0]), NULL, 10);

    column -= MIN_OF(column, report->first_column);
    return (uint32_t)MIN_OF(column, report->column_count - 1);
}

int64_t figure_activity(const struct report *report, const struct result_table *by_time,
                        uint32_t label, int64_t counts[REPORT_MAX_COLUMNS])
{
    int64_t most = 1;

    memset(counts, 0, REPORT_MAX_COLUMNS * sizeof *counts);
    for (uint32_t row = 0; row < result_row_count(by_time); row++) {
        if (result_key(by_time, row, 0).labels[0] != label)
            continue;
        int64_t *count = &counts[figure_column(report, result_key(by_time, row, 1))];
        *count += result_value(by_time, row)->number;
        most = MAX_OF(most, *count);
    }
    return most;
}

struct spread figure_spread(const struct result_table *table)
{
    struct spread spread = {.most = 1};

    for (uint32_t i = 0; i < MIN_OF(table->bucket_count, (uint32_t)GRID_MAX_ROWS); i++) {
        for (uint32_t row = 0; row < result_row_count(table); row++)
            spread.counts[i] += result_count(result_value(table, row), i);
        if (spread.counts[i] == 0)
            continue;
        if (spread.total == 0)
            spread.first = i;
        spread.last = i;
        spread.total += spread.counts[i];
        spread.most = MAX_OF(spread.most, spread.counts[i]);
    }
    return spread;
}

int64_t figure_bound(const struct result_table *table, const struct spread *spread, double percent)
{
    uint32_t at = spread->first;

    for (int64_t sum = spread->counts[at];
         at < spread->last && (double)sum * 100 < percent * (double)spread->total;)
        sum += spread->counts[++at];
    return result_add(table->buckets[at].high, 1);
}

/* Each of these leaves `out` empty if it has nothing to say. */

static void add_events(const struct report *report, struct buffer *out)
{
    const struct result_table *table =
        figure_table(report->sections, report_panels->views->columns);

    buffer_add_string(out, figure_text(figure_rank(table).total, UNIT_COUNT).text);
}

static void add_duration(const struct report *report, struct buffer *out)
{
    const struct capture_status *status = capture_reader_status(report->setup.catalog->reader);

    buffer_add_string(out, units_duration_text(report->until - report->from).text);
    if (report->from > status->start_time || report->until < status->end_time)
        buffer_printf(out, ", from %s of %s",
                      moment_offset_text(report->from, status->start_time).text,
                      moment_offset_text(status->end_time, status->start_time).text);
}

static void add_start(const struct report *report, struct buffer *out)
{
    const struct capture_info *info = report->setup.catalog->info;
    uint64_t wall_time = report->start_time + (uint64_t)info->wall_offset;
    time_t seconds = (time_t)(wall_time / NS_PER_SECOND) + info->utc_offset;
    struct tm parts;
    char text[64];

    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &parts))
        buffer_printf(out, "%s %s", text, info->time_zone);
    if (capture_lacks(info, LACKS_WALL_CLOCK))
        buffer_add_string(out, ", guessed from the file's date");
}

static void add_host(const struct report *report, struct buffer *out)
{
    const struct capture_info *info = report->setup.catalog->info;

    buffer_printf(out, "%s, Linux %s, %s, %" PRIu32 " CPU%s", info->host, info->kernel,
                  info->architecture, info->cpu_count, info->cpu_count == 1 ? "" : "s");
}

static void add_scope(const struct report *report, struct buffer *out)
{
    const struct capture_info *info = report->setup.catalog->info;

    if (capture_lacks(info, LACKS_THREAD_STATE))
        buffer_add_string(out, "what perf recorded");
    else if (!info->scope[0] && info->edits.merged.count > 0)
        buffer_add_string(out, "that of each merged recording");
    else
        buffer_add_string(out, info->scope[0] ? info->scope : "the whole system");
    if (info->command[0])
        buffer_printf(out, ", while running %s", info->command);
    for (size_t i = 0; i < info->edits.processes.count; i++)
        buffer_printf(out, ", cut to %s", info->edits.processes.items[i]);
    if (narrowing_is_set(&report->setup.narrowing))
        buffer_add_string(out, ", narrowed by");
    narrowing_describe(&report->setup.narrowing, out);
}

static void add_filters(const struct report *report, struct buffer *out)
{
    const struct catalog *catalog = report->setup.catalog;
    size_t count = 0;

    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        if (probe->filter[0] && count++ == 0)
            buffer_printf(out, PROBE_NAME_FORMAT " /%.200s/", PROBE_NAME(probe), probe->filter);
    }
    if (count > 1)
        buffer_printf(out, ", and on %zu more probe%s", count - 1, count == 2 ? "" : "s");
}

static void add_size(const struct report *report, struct buffer *out)
{
    const struct catalog *catalog = report->setup.catalog;
    const struct capture_status *status = capture_reader_status(catalog->reader);

    buffer_printf(out, "%s, %" PRIu32 " probe%s%s", units_size_text(status->size).text,
                  catalog_probe_count(catalog), catalog_probe_count(catalog) == 1 ? "" : "s",
                  catalog->info->edits.redacted ? ", redacted" : "");
}

bool figure_overview(const struct report *report,
                     void (*visit)(void *context, const char *name, const char *text),
                     void *context)
{
    static const struct {
        const char *name;
        void (*add)(const struct report *report, struct buffer *out);
    } facts[] = {{"Events", add_events}, {"Duration", add_duration}, {"Started", add_start},
                 {"Capture", add_size},  {"Host", add_host},         {"Scope", add_scope},
                 {"Filter", add_filters}};
    struct buffer text = {0};

    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        text.size = 0;
        facts[i].add(report, &text);
        if (text.size > 0)
            visit(context, facts[i].name, buffer_text(&text));
    }
    bool ok = !text.failed;
    buffer_free(&text);
    return ok;
}
