#include "analyze/report/programs.h"

#include <inttypes.h>

#include "base/units.h"

/* A capture's text goes into a program here, so only a plain rate is taken. */
static const char *sampler_name(const struct catalog *catalog)
{
    static const char prefix[] = "profile-";

    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const char *name = catalog_probe(catalog, i)->name;
        uint64_t period;
        if (strncmp(name, prefix, strlen(prefix)) == 0 &&
            name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0' &&
            units_parse_period(name + strlen(prefix), &period))
            return name;
    }
    return "profile-99";
}

uint64_t program_sampling_period(const struct catalog *catalog)
{
    uint64_t period = 0;

    return units_parse_period(strchr(sampler_name(catalog), '-') + 1, &period) ? period : 1;
}

static const struct capture_field *find_stack(const struct catalog *catalog, const char *probe_name,
                                              const char *name)
{
    for (uint32_t i = 0; i < catalog_probe_count(catalog); i++) {
        const struct capture_probe *probe = catalog_probe(catalog, i);
        for (uint32_t at = 0; strcmp(probe->name, probe_name) == 0 && at < probe->field_count; at++)
            if (probe->fields[at].kind == FIELD_STACK && strcmp(probe->fields[at].name, name) == 0)
                return &probe->fields[at];
    }
    return NULL;
}

static void add_stacks(const struct catalog *catalog, const char *probe_name, struct buffer *out)
{
    enum {
        USUAL_DEPTH = 100
    };
    static const char *const names[] = {"stack", "ustack"}, *const calls[] = {"stack", "jstack"};
    const struct capture_field *fields[] = {find_stack(catalog, probe_name, names[0]),
                                            find_stack(catalog, probe_name, names[1])};
    const char *separator = "";

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!fields[i] && fields[1 - i])
            continue;
        buffer_printf(out, "%s%s(%" PRIu32 ")", separator, calls[i],
                      fields[i] && fields[i]->limit ? fields[i]->limit : USUAL_DEPTH);
        separator = ", ";
    }
}

static bool skip_word(const char **text, const char *word)
{
    if (**text != word[0] || strncmp(*text, word, strlen(word)) != 0)
        return false;
    *text += strlen(word);
    return true;
}

static void add_paragraph(const struct tailoring *tailoring, const char *text, const char *end,
                          struct buffer *out)
{
    const char *stack_probe = tailoring->panel->stack_probe;

    while (text < end) {
        if (skip_word(&text, "$step"))
            buffer_printf(out, "%" PRIu64, tailoring->step);
        else if (skip_word(&text, "$sampler"))
            buffer_add_string(out, sampler_name(tailoring->catalog));
        else if (skip_word(&text, "$period"))
            buffer_printf(out, "%" PRIu64, program_sampling_period(tailoring->catalog));
        else if (skip_word(&text, "$stacks"))
            add_stacks(tailoring->catalog,
                       stack_probe ? stack_probe : sampler_name(tailoring->catalog), out);
        else
            buffer_add_char(out, *text++);
    }
}

static const char optional_mark[] = "/* Optional", closer_mark[] = "/* Closer look";

uint32_t program_all_options(const struct panel *panel)
{
    uint32_t options = 0;

    for (const char *at = panel->program; (at = strstr(at, optional_mark)); at++)
        options = options << 1 | 1;
    return options;
}

bool program_has_first_look(const struct panel *panel)
{
    return strstr(panel->program, closer_mark) != NULL;
}

void program_write(const struct tailoring *tailoring, struct buffer *out)
{
    uint32_t options = tailoring->options;

    out->size = 0;
    for (const char *text = tailoring->panel->program, *end; *text; text = end) {
        const char *gap = strstr(text, "\n\n"), *start = text;
        end = gap ? gap + 2 : text + strlen(text);
        if (tailoring->is_first_look && skip_word(&start, closer_mark))
            return;
        bool is_optional = skip_word(&start, optional_mark);
        if (!is_optional || (options & 1))
            add_paragraph(tailoring, text, end, out);
        options >>= is_optional;
    }
}

static void drop_aggregation(const char *name, struct buffer *program)
{
    for (char *at = program->data; (at = strchr(at, '@')); at++) {
        size_t size = strcspn(at, ";");
        if (strncmp(at + 1, name, strlen(name)) == 0 && at[1 + strlen(name)] == '[') {
            memset(at, ' ', size);
            *at = '0';
        }
    }
}

void program_keep_first_columns(const struct panel *panel, struct buffer *program)
{
    buffer_text(program);
    for (const struct view *view = panel->views; view < panel->views + PANEL_MAX_VIEWS; view++)
        for (size_t i = view->is_for_page ? 0 : 1;
             (view->kind == VIEW_TABLE || view->is_for_page) && i < VIEW_MAX_COLUMNS; i++)
            if (view->columns[i].aggregation && !program->failed)
                drop_aggregation(view->columns[i].aggregation, program);
}
