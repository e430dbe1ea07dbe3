/* The report as a screen of text: the top of each view. */

#include "analyze/report/figures.h"
#include "base/escape.h"
#include "base/map.h"

enum {
    TITLE_WIDTH = 21,
    LINE_WIDTH = 100,
    MOST_ROWS = 3,
    MOST_PROVIDERS = 8,
    SPARK_WIDTH = 41,
};

struct digest {
    const struct report *report;
    const struct report_section *section;
    const struct view *view;
    const struct result_table *table; /* of the first column */
    struct buffer *out;
    size_t line_start;
};

/* Appends as much as fits on the line that begins at `line_start`. */
static void add_fitted(const char *text, size_t line_start, struct buffer *out)
{
    static const char more[] = "...";

    escape_line(out, text, strlen(text));
    if (out->failed || out->size - line_start <= LINE_WIDTH)
        return;
    out->size = line_start + LINE_WIDTH - strlen(more);
    while ((out->data[out->size] & 0xc0) == 0x80)
        out->size--;
    buffer_add_string(out, more);
}

static void begin_line(struct digest *digest, uint32_t rank, int64_t value, int64_t total)
{
    digest->line_start = digest->out->size;
    buffer_printf(digest->out, "%-*s %11s %3.0f%% ", TITLE_WIDTH, rank ? "" : digest->view->title,
                  figure_text(value, digest->view->columns[0].unit).text,
                  total > 0 ? 100 * (double)value / (double)total : 0);
}

static void add_word(struct digest *digest, const char *text)
{
    if (text[0] == '\0')
        return;
    buffer_add_char(digest->out, ' ');
    add_fitted(text, digest->line_start, digest->out);
}

static void write_table(struct digest *digest)
{
    const struct result_table *table = digest->table;
    struct ranking ranking = figure_rank(table);
    struct unit_text room;

    for (uint32_t i = 0; i < MIN_OF(ranking.count, (uint32_t)MOST_ROWS); i++) {
        begin_line(digest, i, result_value(table, ranking.rows[i])->number, ranking.total);
        for (uint32_t key = 0; key < table->definition->key_count; key++)
            add_word(digest,
                     figure_key(digest->report, table, ranking.rows[i], digest->view, key, &room));
        buffer_add_char(digest->out, '\n');
    }
}

/* Each character is the busiest of its columns. */
static void add_sparkline(const struct digest *digest, uint32_t label)
{
    static const char levels[] = " .:-=+*#";
    uint32_t count = digest->report->column_count, stride = (count + SPARK_WIDTH - 1) / SPARK_WIDTH;
    int64_t counts[REPORT_MAX_COLUMNS];
    int64_t most = figure_activity(
        digest->report, figure_table(digest->section, &digest->view->columns[1]), label, counts);

    buffer_add_string(digest->out, " |");
    for (uint32_t first = 0; first < count; first += stride) {
        int64_t busiest = 0;
        for (uint32_t i = first; i < MIN_OF(first + stride, count); i++)
            busiest = MAX_OF(busiest, counts[i]);
        buffer_add_char(digest->out,
                        levels[busiest ? 1 + (int)(6 * (double)busiest / (double)most) : 0]);
    }
    buffer_add_char(digest->out, '|');
}

static void write_activity(struct digest *digest)
{
    struct ranking ranking = figure_rank(digest->table);

    for (uint32_t i = 0; i < MIN_OF(ranking.count, (uint32_t)MOST_PROVIDERS); i++) {
        uint32_t label = result_key(digest->table, ranking.rows[i], 0).labels[0];
        begin_line(digest, i, result_value(digest->table, ranking.rows[i])->number, ranking.total);
        add_sparkline(digest, label);
        add_word(digest, label_text(&digest->report->labels, label));
        buffer_add_char(digest->out, '\n');
    }
}

static void write_latency(struct digest *digest)
{
    const struct result_table *table = digest->table;
    struct spread spread = figure_spread(table);

    buffer_printf(digest->out, "%-*s half under %s, 99%% under %s, all under %s\n", TITLE_WIDTH,
                  digest->view->title,
                  figure_text(figure_bound(table, &spread, 50), UNIT_NANOSECONDS).text,
                  figure_text(figure_bound(table, &spread, 99), UNIT_NANOSECONDS).text,
                  figure_text(figure_bound(table, &spread, 100), UNIT_NANOSECONDS).text);
}

/*
 * The innermost frame of the last stack that has any, which is the user's where there is one.
 * Every wait ends in the scheduler, so its frames say nothing.
 */
static uint32_t leaf_of(const struct interner *labels, const struct result_table *table,
                        uint32_t row)
{
    struct result_key key = {0};

    for (uint32_t i = table->definition->key_count; key.count == 0 && i-- > 0;)
        key = result_key(table, row, i);
    while (key.count > 1 && label_kind(labels, key.labels[key.count - 1]) == LABEL_KERNEL_FRAME &&
           strstr(label_text(labels, key.labels[key.count - 1]), "schedule"))
        key.count--;
    return key.count ? key.labels[key.count - 1] : 0;
}

static struct map_entry *greatest(const struct map *totals)
{
    struct map_entry *best = NULL;

    for (struct map_entry *entry = NULL; (entry = map_next(totals, entry));)
        if (!best || entry->number > best->number ||
            (entry->number == best->number && entry->key < best->key))
            best = entry;
    return best;
}

static void write_leaves(struct digest *digest)
{
    const struct result_table *table = digest->table;
    const struct interner *labels = &digest->report->labels;
    int64_t total = figure_rank(table).total;
    struct map totals = {0};
    struct map_entry *entry;

    for (uint32_t row = 0; row < result_row_count(table); row++) {
        uint64_t key =
            (uint64_t)result_key(table, row, 0).labels[0] << 32 | leaf_of(labels, table, row);
        if ((entry = map_insert(&totals, key)))
            entry->number += (uint64_t)result_value(table, row)->number;
        digest->out->failed |= !entry;
    }
    for (uint32_t i = 0; i < MOST_ROWS && (entry = greatest(&totals)); i++) {
        begin_line(digest, i, (int64_t)entry->number, total);
        add_word(digest, label_text(labels, (uint32_t)(entry->key >> 32)));
        add_word(digest, label_text(labels, (uint32_t)entry->key));
        buffer_add_char(digest->out, '\n');
        map_remove(&totals, entry->key);
    }
    map_free(&totals);
}

static void write_section(const struct report *report, const struct report_section *section,
                          struct buffer *out)
{
    static void (*const writers[])(struct digest *) = {
        [VIEW_TABLE] = write_table,
        [VIEW_ACTIVITY] = write_activity,
        [VIEW_HEAT_MAP] = write_latency,
        [VIEW_FLAME] = write_leaves,
    };
    const struct view *views = section->panel->views;

    for (const struct view *view = views; view < views + PANEL_MAX_VIEWS; view++)
        if (figure_has_rows(section, view))
            writers[view->kind](&(struct digest){report, section, view,
                                                 figure_table(section, view->columns), out, 0});
}

static void write_fact(void *context, const char *name, const char *text)
{
    struct buffer *out = context;
    size_t start = out->size;

    buffer_printf(out, "%-9s ", name);
    add_fitted(text, start, out);
    buffer_add_char(out, '\n');
}

static void write_note(void *out, const char *text)
{
    buffer_add_string(out, "Warning   ");
    escape_line(out, text, strlen(text));
    buffer_add_char(out, '\n');
}

static void write_absences(const struct report *report, struct buffer *out)
{
    size_t count = 0;

    for (size_t i = 0; i < report->section_count; i++)
        if (report->sections[i].absence.size > 0)
            buffer_printf(out, "%s%s",
                          count++ ? ", " : "\nNot recorded: ", report->sections[i].panel->title);
    buffer_printf(out, "\n--report FILE.html has the charts, the D programs%s.\n",
                  count ? ", and how to record the rest" : " and longer tables");
}

void report_write_summary(const struct report *report, struct buffer *out)
{
    if (!figure_overview(report, write_fact, out) ||
        !report_visit_notes(report, &(struct notes){write_note, out}))
        out->failed = true;
    buffer_add_char(out, '\n');
    for (size_t i = 0; i < report->section_count; i++)
        write_section(report, &report->sections[i], out);
    write_absences(report, out);
}
