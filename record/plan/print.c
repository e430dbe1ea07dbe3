/* --plan: the probes, grouped by what happens at them. */
#include "base/escape.h"
#include "base/units.h"
#include "record/plan/state.h"

enum {
    NAMES_SHOWN = 6,
    LINE_WIDTH = 100,
};

struct group {
    const struct probe *shown[NAMES_SHOWN];
    size_t count;
};

static void print_lines(const char *label, const char *lines, struct buffer *text)
{
    while (*lines) {
        int size = (int)strcspn(lines, "\n");
        buffer_printf(text, "  %-8s%.*s\n", label, size, lines);
        label = "";
        lines += size + (lines[size] != '\0');
    }
}

/*
 * This does not say which arguments are paths. That differs from probe to probe, and would keep
 * probes that are otherwise alike from being listed together.
 */
static void describe_own_facts(const struct probe *probe, struct buffer *lines)
{
    if (probe->argument_count == 0)
        return;
    bool has_paths = false;
    for (uint32_t i = 0; i < probe->fact_count; i++)
        has_paths |= (probe->facts[i].field.flags & FIELD_IS_PATH) != 0;
    buffer_add_string(lines, has_paths ? "the arguments, with the paths that they name\n"
                                       : "the arguments\n");
    for (uint32_t i = 0; i < probe->fact_count; i++) {
        const struct capture_field *field = &probe->facts[i].field;
        if (field->kind == FIELD_USER_MEMORY && !(field->flags & FIELD_IS_PATH))
            buffer_printf(lines, "%s: up to %s of user memory\n", field->name,
                          units_size_text(field->limit).text);
    }
}

static void describe(const struct probe_plan *probe_plan, struct buffer *text)
{
    const struct enabling *enabling = &probe_plan->enabling;
    if (term_is(probe_plan->keep, 0))
        print_lines("keeps", "no events", text);
    else if (*enabling->filter)
        buffer_printf(text, "  %-8sevents where %s\n", "keeps", enabling->filter);
    else
        print_lines("keeps", "every event", text);
    print_lines("marks", enabling->marks, text);
    if (term_is(probe_plan->keep, 0))
        return;
    struct buffer lines = {0};
    describe_own_facts(enabling->probe, &lines);
    buffer_add_string(&lines, probe_plan->extras);
    print_lines("takes", buffer_text(&lines), text);
    text->failed |= lines.failed;
    buffer_free(&lines);
}

static void print_names(const struct group *group, struct buffer *text)
{
    size_t line_start = text->size;
    for (size_t i = 0; i < MIN_OF(group->count, NAMES_SHOWN); i++) {
        const struct probe *probe = group->shown[i];
        size_t size = strlen(probe->provider) + strlen(probe->module) + strlen(probe->function) +
                      strlen(probe->name) + strlen(", :::,");
        bool wraps = i > 0 && text->size - line_start + size > LINE_WIDTH;
        buffer_add_string(text, wraps ? ",\n" : i > 0 ? ", " : "");
        line_start = wraps ? text->size : line_start;
        const char *const parts[] = {probe->provider, probe->module, probe->function, probe->name};
        for (size_t k = 0; k < COUNT_OF(parts); k++) {
            buffer_add_string(text, k > 0 ? ":" : "");
            escape_line(text, parts[k], strlen(parts[k]));
        }
    }
    if (group->count > NAMES_SHOWN)
        buffer_printf(text, " and %zu more", group->count - NAMES_SHOWN);
    buffer_add_char(text, '\n');
}

void plan_print(const struct plan *plan, struct buffer *text)
{
    struct interner descriptions = {0};
    VECTOR(struct group) groups = {0};
    struct buffer one = {0};
    VECTOR_EACH(enabling, &plan->enablings) {
        one.size = 0;
        describe((*enabling)->data, &one);
        uint32_t number = interner_add(&descriptions, buffer_text(&one), one.size);
        if (one.failed || number == INTERNER_NONE ||
            (number >= groups.count && !VECTOR_PUSH(&groups, (struct group){0}))) {
            text->failed = true;
            break;
        }
        struct group *group = &groups.items[number];
        if (group->count++ < NAMES_SHOWN)
            group->shown[group->count - 1] = (*enabling)->probe;
    }
    for (size_t i = 0; i < groups.count; i++) {
        buffer_add_string(text, i > 0 ? "\n" : "");
        print_names(&groups.items[i], text);
        buffer_add_string(text, descriptions.entries.items[i].bytes);
    }
    buffer_free(&one);
    VECTOR_FREE(&groups);
    interner_free(&descriptions);
}
