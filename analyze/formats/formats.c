#include "analyze/formats/formats.h"

#include "analyze/formats/values.h"

static bool prints_events(const struct d_program *program)
{
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (values_in_clause(&program->clauses[i]) > 0 && !clause_is_at_edge(&program->clauses[i]))
            return true;
    return false;
}

static bool check_csv(const struct d_program *program, const struct notes *notes,
                      struct error *error)
{
    (void)error;
    if (program->aggregation_count > 0 && prints_events(program))
        note(notes, "the table holds the aggregations, and not what printf() and trace() print; "
                    "--format json holds both");
    return true;
}

static bool check_aggregations(const struct d_program *program, const struct notes *notes,
                               struct error *error)
{
    (void)notes;
    if (program->aggregation_count > 0)
        return true;
    error_begin(error, 0, "this program has no aggregation to compare");
    return error_hint(error, "give one, as in -n 'syscall:::entry { @[probefunc] = count(); }'");
}

static bool check_totals(const struct d_program *program, const struct notes *notes,
                         struct error *error)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < program->aggregation_count; i++)
        count += result_is_total(program->aggregations[i]->function);
    if (count == 0) {
        error_begin(error, 0, "it draws count() and sum(), and this program has neither");
        return error_hint(error, "give one, as in -n 'profile-99 { @[ustack()] = count(); }'");
    }
    for (uint32_t i = 0; i < program->aggregation_count; i++)
        if (!result_is_total(program->aggregations[i]->function))
            note(notes, "@%s is left out: only count() and sum() add up along a stack",
                 program->aggregations[i]->name);
    return true;
}

static bool check_timeline(const struct d_program *program, const struct notes *notes,
                           struct error *error)
{
    (void)notes;
    for (uint32_t i = 0; i < program->clause_count; i++)
        if (program->clauses[i].records_data && !clause_is_at_edge(&program->clauses[i]))
            return true;
    error_begin(error, 0, "it shows the events that print, and in this program none does");
    return error_hint(error, "name the probes to show, as in -n 'syscall:::'");
}

const struct analyze_format format_text = {"text", .check = check_aggregations,
                                           .draw = format_draw_difference, .compares = true};

static const struct analyze_format formats[] = {
    {"json", .style = &format_json_style},
    {"csv", .style = &format_csv_style, .check = check_csv},
    {"folded", .check = check_totals, .draw = format_draw_folded, .compares = true},
    {"flamegraph", .check = check_totals, .draw = format_draw_flame_graph, .compares = true},
    {"pprof", .check = check_totals, .draw = format_draw_pprof, .is_binary = true},
    {"perfetto", .style = &format_timeline_style, .check = check_timeline},
};

const struct analyze_format *analyze_format_find(const char *name, struct error *error)
{
    if (strcmp(name, format_text.name) == 0)
        return &format_text;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];

    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_printf(&names, "%s%s", i + 1 < COUNT_OF(formats) ? ", " : " or ", formats[i].name);
    error_begin(error, 0, "'%s' is not %s%s", name, format_text.name, buffer_text(&names));
    buffer_free(&names);
    return NULL;
}

struct analyze_format_traits analyze_format_traits(const struct analyze_format *format)
{
    format = format ? format : &format_text;
    return (struct analyze_format_traits){format->name, format == &format_text, format->compares,
                                          format->is_binary};
}
