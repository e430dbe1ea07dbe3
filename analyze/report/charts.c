#include "analyze/report/charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "analyze/formats/flame.h"
#include "analyze/report/figures.h"
#include "base/escape.h"

enum {
    LONGEST_TEXT = 1024,
    MOST_FRAMES = 4000,
    SERIES_COLORS = 6, /* in page.css */
};

struct chart {
    const struct report *report;
    const struct report_section *section;
    const struct view *view;
    const struct result_table *table; /* of the first column */
    struct buffer *out;
};

void chart_text(const char *text, struct buffer *out)
{
    size_t size = strnlen(text, LONGEST_TEXT);

    escape_markup(out, text, size);
    buffer_add_string(out, text[size] ? "..." : "");
}

static double percent(int64_t part, int64_t whole)
{
    return whole > 0 && part > 0 ? 100 * (double)part / (double)whole : 0;
}

static void add_range(const struct aggregate_bucket *bucket, struct buffer *out)
{
    buffer_printf(out, "%s to %s", figure_text(bucket->low, UNIT_NANOSECONDS).text,
                  figure_text(result_add(bucket->high, 1), UNIT_NANOSECONDS).text);
}

/* Tables */

static void write_headings(const struct chart *chart)
{
    const struct view *view = chart->view;

    buffer_add_string(chart->out, "<thead><tr>");
    for (size_t i = 0; i < VIEW_MAX_KEYS && view->keys[i].heading; i++)
        buffer_printf(chart->out, "<th class=\"key\">%s", view->keys[i].heading);
    for (size_t i = 0; i < VIEW_MAX_COLUMNS && view->columns[i].aggregation; i++) {
        const struct result_table *table = figure_table(chart->section, &view->columns[i]);
        buffer_printf(chart->out, "<th>%s", view->columns[i].heading);
        if (table && table->bucket_count > 0) {
            struct spread spread = figure_spread(table);
            buffer_add_string(chart->out, ", ");
            add_range(&(struct aggregate_bucket){.low = table->buckets[spread.first].low,
                                                 .high = table->buckets[spread.last].high},
                      chart->out);
        }
        if (i == 0 && view->kind == VIEW_TABLE)
            buffer_add_string(chart->out, "<th class=\"share\">Share");
    }
    buffer_add_string(chart->out, "</thead>\n");
}

/* The buckets are those of the whole column, so that rows can be compared. */
static void write_histogram(const struct result_table *table, const struct result_value *value,
                            struct buffer *out)
{
    struct spread spread = figure_spread(table);
    int64_t most = 1;

    for (uint32_t i = spread.first; i <= spread.last; i++)
        most = MAX_OF(most, result_count(value, i));
    buffer_add_string(out, "<div class=\"bars histogram\">");
    for (uint32_t i = spread.first; i <= spread.last; i++) {
        if (result_count(value, i) == 0) {
            buffer_add_string(out, "<i class=\"none\"></i>");
            continue;
        }
        buffer_printf(out, "<i style=\"height:%.0f%%\" title=\"",
                      percent(result_count(value, i), most));
        add_range(&table->buckets[i], out);
        buffer_printf(out, ": %s\"></i>", figure_text(result_count(value, i), UNIT_COUNT).text);
    }
    buffer_add_string(out, "</div>");
}

static void write_row(const struct chart *chart, uint32_t row, const struct ranking *ranking)
{
    const struct view *view = chart->view;
    struct buffer *out = chart->out;
    const struct figure figure = figure_of(chart->report, chart->section, view);
    struct buffer key = {0};

    buffer_add_string(out, "<tr>");
    for (uint32_t i = 0; i < chart->table->definition->key_count; i++) {
        buffer_add_string(out, "<td class=\"key\"><span>");
        key.size = 0;
        figure_add_key(&figure, row, i, &key);
        chart_text(buffer_text(&key), out);
        buffer_add_string(out, "</span>");
    }
    out->failed |= key.failed;
    buffer_free(&key);
    for (size_t i = 0; i < VIEW_MAX_COLUMNS && view->columns[i].aggregation; i++) {
        const struct result_table *table = figure_table(chart->section, &view->columns[i]);
        const struct result_value *values = table ? result_lookup(table, chart->table, row) : NULL;
        buffer_add_string(out, "<td>");
        if (values && table->bucket_count > 0)
            write_histogram(table, values, out);
        else if (values)
            buffer_add_string(out, figure_text(values->number, view->columns[i].unit).text);
        if (values && i == 0 && view->kind == VIEW_TABLE)
            buffer_printf(out,
                          "<td class=\"share\"><div><span>%.1f%%</span>"
                          "<b><i style=\"width:%.1f%%\"></i></b></div>",
                          percent(values->number, ranking->total),
                          percent(values->number, result_value(table, ranking->rows[0])->number));
    }
    buffer_add_char(out, '\n');
}

static void write_rest(const struct ranking *ranking, enum view_unit unit, struct buffer *out)
{
    if (ranking->rest_count > 0)
        buffer_printf(
            out, "<p class=\"faint\">The greatest %" PRIu32 " of %s, out of %s in all.</p>\n",
            ranking->count, figure_text(ranking->count + ranking->rest_count, UNIT_COUNT).text,
            figure_text(ranking->total, unit).text);
}

static void write_table(const struct chart *chart)
{
    struct ranking ranking = figure_rank(chart->table);

    if (chart->view != chart->section->panel->views)
        buffer_printf(chart->out, "<h3>%s</h3>\n", chart->view->title);
    buffer_add_string(chart->out, "<div class=\"scroll\"><table>");
    write_headings(chart);
    for (uint32_t i = 0; i < ranking.count; i++)
        write_row(chart, ranking.rows[i], &ranking);
    buffer_add_string(chart->out, "</table></div>\n");
    if (chart->view->kind == VIEW_TABLE)
        write_rest(&ranking, chart->view->columns[0].unit, chart->out);
    else
        buffer_printf(chart->out,
                      "<p class=\"faint\">The slowest %" PRIu32
                      " of those that took %s or more, and did not wait for others.</p>\n",
                      ranking.count, units_duration_text(chart->report->step / 100).text);
}

/* Charts over time: a grid of three columns, for labels, the plot and totals. */

static struct unit_text column_time(const struct report *report, uint32_t column)
{
    uint64_t time = (report->first_column + column) * report->step;
    struct unit_text result;
    char *end = result.text + snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64,
                                       time / NS_PER_SECOND, time % NS_PER_SECOND);

    while (end[-1] == '0')
        end--;
    memcpy(end - (end[-1] == '.'), "s", sizeof "s");
    return result;
}

static void write_axis(const struct report *report, struct buffer *out)
{
    uint32_t stride = report->column_count > 80 ? 20 : 10;

    buffer_add_string(out, "<div class=\"axis\">");
    for (uint32_t column = 0; column < report->column_count; column += stride)
        buffer_printf(out, "<span style=\"left:%.2f%%\">%s</span>",
                      percent(column, report->column_count), column_time(report, column).text);
    buffer_add_string(out, "</div>");
}

static void add_rate(const struct chart *chart, int64_t total, int64_t most)
{
    const struct report *report = chart->report;
    double peak = (double)most * (double)NS_PER_SECOND / (double)report->step;

    if (chart->view->columns[0].unit == UNIT_NANOSECONDS)
        buffer_printf(chart->out, "%.0f%% of a CPU",
                      percent(total, (int64_t)(report->until - report->from)));
    else
        buffer_printf(chart->out, "peak %s/s",
                      figure_text((int64_t)fmin(ceil(peak), 1e18), UNIT_COUNT).text);
}

/* Rows of time share one scale, so that they can be compared. Gives 0 for any others. */
static int64_t shared_scale(const struct chart *chart)
{
    const struct result_table *by_time = figure_table(chart->section, &chart->view->columns[1]);
    int64_t most = 0;

    if (chart->view->columns[0].unit != UNIT_NANOSECONDS)
        return 0;
    for (uint32_t row = 0; row < result_row_count(by_time); row++)
        most = MAX_OF(most, result_value(by_time, row)->number);
    return most;
}

static void write_activity_row(const struct chart *chart, uint32_t row, uint32_t rank,
                               int64_t scale)
{
    const struct report *report = chart->report;
    uint32_t label = result_key(chart->table, row, 0).labels[0];
    struct buffer *out = chart->out;
    enum view_unit unit = chart->view->columns[0].unit;
    int64_t counts[REPORT_MAX_COLUMNS], total = result_value(chart->table, row)->number;
    int64_t most = figure_activity(report, figure_table(chart->section, &chart->view->columns[1]),
                                   label, counts);

    buffer_add_string(out, "<div class=\"name\">");
    chart_text(label_text(report->labels, label), out);
    buffer_printf(out, "</div><div class=\"bars\" style=\"--bar:var(--series%" PRIu32 ")\">",
                  rank % SERIES_COLORS);
    for (uint32_t i = 0; i < report->column_count; i++) {
        if (counts[i] == 0)
            buffer_add_string(out, "<i class=\"none\"></i>");
        else
            buffer_printf(out, "<i style=\"height:%.0f%%\" title=\"%s: %s\"></i>",
                          percent(counts[i], MAX_OF(most, scale)), column_time(report, i).text,
                          figure_text(counts[i], unit).text);
    }
    buffer_printf(out, "</div><div class=\"total\"><b>%s</b> <span>",
                  figure_text(total, unit).text);
    add_rate(chart, total, most);
    buffer_add_string(out, "</span></div>\n");
}

static void write_activity(const struct chart *chart)
{
    struct ranking ranking = figure_rank(chart->table);
    int64_t scale = shared_scale(chart);

    buffer_add_string(chart->out, "<div class=\"timeline\">\n");
    for (uint32_t i = 0; i < ranking.count; i++)
        write_activity_row(chart, ranking.rows[i], i, scale);
    write_axis(chart->report, chart->out);
    buffer_add_string(chart->out, "</div>\n");
    write_rest(&ranking, chart->view->columns[0].unit, chart->out);
}

/* For --explore, which lists what is in a cell: its times, and its least and greatest value. */
static void add_cell_bounds(const struct report *report, uint32_t column,
                            const struct aggregate_bucket *bucket, struct buffer *out)
{
    uint64_t from = (report->first_column + column) * report->step;

    buffer_printf(out, "data-cell=\"%" PRIu64 ",%" PRIu64 ",%" PRId64 ",%" PRId64 "\"", from,
                  from + report->step, bucket->low, bucket->high);
}

/* Shades follow the logarithm, so that one slow call still shows beside a million fast ones. */
static void write_cells(const struct chart *chart, const struct spread *spread)
{
    const struct result_table *table = chart->table;
    int64_t most = 1;

    for (uint32_t row = 0; row < result_row_count(table); row++)
        for (uint32_t i = spread->first; i <= spread->last; i++)
            most = MAX_OF(most, result_count(result_value(table, row), i));
    for (uint32_t row = 0; row < result_row_count(table); row++) {
        uint32_t column = figure_column(chart->report, result_key(table, row, 0));
        for (uint32_t i = spread->first; i <= spread->last; i++) {
            int64_t count = result_count(result_value(table, row), i);
            if (count <= 0)
                continue;
            buffer_add_string(chart->out, "<path ");
            add_cell_bounds(chart->report, column, &table->buckets[i], chart->out);
            buffer_printf(
                chart->out, " d=\"M%" PRIu32 " %" PRIu32 "h1v1h-1\" style=\"--shade:%.0f%%\">",
                column, spread->last - i, 100 * log((double)count) / log((double)most + 1));
            buffer_printf(chart->out, "<title>%s, ", column_time(chart->report, column).text);
            add_range(&table->buckets[i], chart->out);
            buffer_printf(chart->out, ": %s</title></path>", figure_text(count, UNIT_COUNT).text);
        }
    }
}

static void write_heat_map(const struct chart *chart)
{
    const struct aggregate_bucket *buckets = chart->table->buckets;
    struct spread spread = figure_spread(chart->table);
    struct buffer *out = chart->out;

    buffer_printf(out, "<h3>%s</h3>\n<div class=\"timeline heat\"><div class=\"scale\">",
                  chart->view->title);
    for (uint32_t i = spread.last + 1; i-- > spread.first;)
        buffer_printf(out, "<div>%s</div>", figure_text(buckets[i].low, UNIT_NANOSECONDS).text);
    buffer_printf(out,
                  "</div><div class=\"cells\"><svg viewBox=\"0 0 %" PRIu32 " %" PRIu32 "\" "
                  "preserveAspectRatio=\"none\">",
                  chart->report->column_count, spread.last - spread.first + 1);
    write_cells(chart, &spread);
    buffer_add_string(out, "</svg></div>\n<div class=\"margin\">");
    for (uint32_t i = spread.last + 1; i-- > spread.first;) {
        buffer_add_string(out, "<div>");
        if (spread.counts[i] > 0)
            buffer_printf(out, "<i style=\"width:%.1f%%\"></i>%s",
                          percent(spread.counts[i], spread.most) / 2,
                          figure_text(spread.counts[i], UNIT_COUNT).text);
        buffer_add_string(out, "</div>");
    }
    buffer_add_string(out, "</div>");
    write_axis(chart->report, out);
    buffer_add_string(out, "</div>\n");
}

static void write_flame(const struct chart *chart)
{
    const struct view_column *column = chart->view->columns;
    struct flame_options options = {.title = chart->view->title,
                                    .unit = column->heading,
                                    .is_time = column->unit == UNIT_NANOSECONDS,
                                    .most_drawn = MOST_FRAMES};
    struct tree tree;

    buffer_add_string(chart->out, "<div class=\"scroll tall\">");
    if (tree_build(&tree, &chart->section->results, NULL, FLAME_MOST_SEARCHED))
        flame_write(&tree, &options, chart->out);
    else
        chart->out->failed = true;
    buffer_add_string(chart->out, "</div>\n");
    tree_free(&tree);
}

void chart_write(const struct report *report, const struct report_section *section,
                 const struct view *view, struct buffer *out)
{
    static void (*const writers[])(const struct chart *) = {
        [VIEW_TABLE] = write_table,       [VIEW_LIST] = write_table,
        [VIEW_ACTIVITY] = write_activity, [VIEW_HEAT_MAP] = write_heat_map,
        [VIEW_FLAME] = write_flame,
    };

    writers[view->kind](
        &(struct chart){report, section, view, figure_table(section, view->columns), out});
}
