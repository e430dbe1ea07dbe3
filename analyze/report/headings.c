#include "analyze/report/headings.h"

#include "analyze/report/figures.h"

enum {
    KEY_WIDTH = 24,
    VALUE_WIDTH = 14,
};

static const char *unit_suffix(enum view_unit unit)
{
    return unit == UNIT_NANOSECONDS || unit == UNIT_MOMENT ? " (ns)" : "";
}

/* Whether the column is a number for each of the view's rows. */
static bool is_joined(const struct report_section *section, const struct view *view, size_t index)
{
    const struct result_table *table = figure_table(section, &view->columns[index]);

    return table && table->bucket_count == 0 && view->kind != VIEW_FLAME &&
           (view->kind != VIEW_ACTIVITY || index == 0);
}

static int value_width(const struct view_column *column)
{
    return MAX_OF((int)(strlen(column->heading) + strlen(unit_suffix(column->unit))), VALUE_WIDTH);
}

/* For the format of a printf(). A negative width aligns it to the left. */
static void add_heading(const struct view_column *column, const char *fallback, int width,
                        struct buffer *out)
{
    const char *heading = column->heading[0] ? column->heading : fallback;
    int padding = abs(width) - (int)(strlen(heading) + strlen(unit_suffix(column->unit)));

    buffer_fill(out, ' ', width > 0 ? (size_t)MAX_OF(padding, 0) : 0);
    for (; *heading; heading++)
        buffer_fill(out, *heading, *heading == '%' ? 2 : 1);
    buffer_add_string(out, unit_suffix(column->unit));
    buffer_fill(out, ' ', width < 0 ? (size_t)MAX_OF(padding, 0) : 0);
}

static void add_table(const struct report_section *section, const struct view *view,
                      struct buffer *out)
{
    const struct d_aggregation *first = figure_table(section, view->columns)->definition;
    struct buffer format = {0}, names = {0};

    buffer_printf(out, "    printf(\"\\n%s\\n\");\n    printf(\"", view->title);
    for (uint32_t i = 0; i < first->key_count; i++) {
        add_heading(&view->keys[i], "", -KEY_WIDTH, out);
        buffer_add_char(out, ' ');
        buffer_printf(&format, "%%-%d%c ", KEY_WIDTH,
                      first->key_types[i]->kind == D_TYPE_STRING ? 's' : 'd');
    }
    for (size_t i = 0; i < VIEW_MAX_COLUMNS; i++) {
        if (!is_joined(section, view, i))
            continue;
        buffer_add_char(out, ' ');
        add_heading(&view->columns[i], view->title, value_width(&view->columns[i]), out);
        buffer_printf(&format, " %%@%dd", value_width(&view->columns[i]));
        buffer_printf(&names, ", @%s", view->columns[i].aggregation);
    }
    buffer_printf(out, "\\n\");\n    printa(\"%s\\n\"%s);\n", buffer_text(&format),
                  buffer_text(&names));
    out->failed |= format.failed || names.failed;
    buffer_free(&format);
    buffer_free(&names);
}

/* Stacks and histograms keep D's own layout, under a line that says what they are. */
static void add_captioned(const struct view *view, const struct view_column *column,
                          struct buffer *out)
{
    buffer_printf(out, "    printf(\"\\n%s%s%s%s, by", view->title, column->heading[0] ? ": " : "",
                  column->heading, unit_suffix(column->unit));
    for (size_t i = 0; i < VIEW_MAX_KEYS && view->keys[i].heading; i++)
        buffer_printf(out, "%s %s", i ? "," : "", view->keys[i].heading);
    buffer_printf(out, "%s\\n\");\n    printa(@%s);\n",
                  view->kind == VIEW_FLAME      ? " and stack"
                  : view->kind == VIEW_ACTIVITY ? " and column of time"
                  : view->kind == VIEW_HEAT_MAP ? " column of time"
                                                : "",
                  column->aggregation);
}

static void add_view(const struct report_section *section, const struct view *view,
                     struct buffer *out)
{
    if (is_joined(section, view, 0))
        add_table(section, view, out);
    for (size_t i = 0; i < VIEW_MAX_COLUMNS; i++)
        if (figure_table(section, &view->columns[i]) && !is_joined(section, view, i))
            add_captioned(view, &view->columns[i], out);
    for (const struct view_column *key = view->keys; key < view->keys + VIEW_MAX_KEYS; key++)
        if (figure_table(section, key))
            buffer_printf(out,
                          "    printf(\"\\nMessages, by %s and the process that serves it\\n\");\n"
                          "    printa(@%s);\n",
                          key->heading, key->aggregation);
}

void headings_add_clause(const struct report_section *section, struct buffer *program)
{
    buffer_add_string(program, "\nEND\n{\n");
    for (size_t i = 0; i < PANEL_MAX_VIEWS; i++)
        add_view(section, &section->panel->views[i], program);
    buffer_add_string(program, "}\n");
}
