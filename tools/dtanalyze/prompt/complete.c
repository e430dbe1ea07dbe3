#include "tools/dtanalyze/prompt/complete.h"

#include <ctype.h>
#include <stdio.h>

#include "analyze/engine/engine.h"
#include "base/glob.h"
#include "dlang/builtins.h"
#include "tools/cli/samples.h"
#include "tools/dtanalyze/prompt/prompt.h"
#include "tools/dtanalyze/prompt/scan.h"

enum {
    PART_COUNT = 4,
    LONGEST_CHOICE = 256,
    MOST_LISTED = 200,
};

struct description {
    char text[LONGEST_CHOICE];
    const char *parts[PART_COUNT];
    size_t count;
};

/* Names are a stranger's text, and this one would be typed for the user. */
static void offer(struct completion *completion, const char *name, const char *ending)
{
    char choice[LONGEST_CHOICE];
    size_t size = (size_t)snprintf(choice, sizeof choice, "%s%s", name, ending);
    if (size >= sizeof choice || strncmp(choice, completion->word, strlen(completion->word)) != 0)
        return;
    for (size_t i = 0; i < size; i++)
        if (choice[i] < ' ' || choice[i] > '~' || strchr("{}\";", choice[i]))
            return;
    interner_add(&completion->choices, choice, size);
}

/* The word before the cursor is made of letters, digits and `others`. */
static const char *word_start(const char *typed, const char *others)
{
    const char *at = typed + strlen(typed);
    while (at > typed && (isalnum((unsigned char)at[-1]) || strchr(others, at[-1])))
        at--;
    return at;
}

static void split(struct description *description, const char *text, size_t size)
{
    snprintf(description->text, sizeof description->text, "%.*s", (int)size, text);
    description->count = 0;
    for (char *at = description->text; at && description->count < PART_COUNT;) {
        description->parts[description->count++] = at;
        if ((at = strchr(at, ':')))
            *at++ = '\0';
    }
}

static const char *part_of(const struct capture_probe *probe, size_t index)
{
    return (const char *[]){probe->provider, probe->module, probe->function, probe->name}[index];
}

static bool parts_match(const struct description *description, size_t count,
                        const struct capture_probe *probe, size_t first)
{
    for (size_t i = 0; i < count; i++)
        if (description->parts[i][0] &&
            !glob_matches(description->parts[i], part_of(probe, first + i)))
            return false;
    return true;
}

/* A description is typed from the left, one part at a time. */
static void offer_probes(struct completion *completion, const struct capture_reader *reader)
{
    static const char *const own[] = {"BEGIN", "END", "ERROR", "tick-1s"};
    struct description description;
    split(&description, completion->word, strlen(completion->word));
    size_t last = description.count - 1;
    if (last > 0)
        completion->word = strrchr(completion->word, ':') + 1;
    for (size_t i = 0; last == 0 && i < COUNT_OF(own); i++)
        offer(completion, own[i], " ");
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (!engine_is_sample_probe(probe) && parts_match(&description, last, probe, 0))
            offer(completion, part_of(probe, last), last == PART_COUNT - 1 ? " " : ":");
    }
}

static void offer_fields_of(struct completion *completion, const struct capture_probe *probe)
{
    for (uint32_t i = 0; i < probe->argument_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "arg%u", i);
        offer(completion, name, "");
        snprintf(name, sizeof name, "args[%u]", i);
        offer(completion, name, "");
    }
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (probe->fields[i].kind != FIELD_STACK && strncmp(probe->fields[i].name, "fds[", 4) != 0)
            offer(completion, probe->fields[i].name, "");
}

static void offer_fields(struct completion *completion, const struct capture_reader *reader,
                         const char *clause)
{
    struct description description;
    for (size_t size; clause += strspn(clause, ", \t\n"), (size = strcspn(clause, ", \t\n/{")) > 0;
         clause += size) {
        split(&description, clause, size);
        for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
            const struct capture_probe *probe = capture_reader_probe(reader, i);
            if (parts_match(&description, description.count, probe, PART_COUNT - description.count))
                offer_fields_of(completion, probe);
        }
    }
}

static void offer_builtins(struct completion *completion, const struct d_builtin *rows,
                           size_t count, const char *ending)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].name && rows[i].name[0] != '_' && !(rows[i].traits & D_ALTERS_SYSTEM))
            offer(completion, rows[i].name, ending);
}

static void offer_names(struct completion *completion, const struct capture_reader *reader,
                        const char *typed, const char *clause)
{
    /* A field such as args[0]->b_flags is one word, unless no field starts that way. */
    completion->word = word_start(typed, "_[]->");
    offer_fields(completion, reader, clause);
    const char *name = word_start(typed, "_");
    if (name > completion->word && completion->choices.entries.count > 0)
        return;
    for (const char *at = completion->word; at < name; at++) {
        if (*at != '[')
            continue;
        completion->word = at + 1;
        offer_fields(completion, reader, clause);
        if (name > completion->word && completion->choices.entries.count > 0)
            return;
    }
    if (name - typed >= 2 && strncmp(name - 2, "->", 2) == 0)
        return;
    completion->word = name;
    offer_builtins(completion, d_builtin_variables, D_VAR_PSARGS, "");
    offer_builtins(completion, d_subroutines, D_SUB_COUNT, "(");
    offer_builtins(completion, d_actions, D_ACTION_COUNT, "(");
    offer_builtins(completion, d_aggregating_functions, D_AGG_FUNCTION_COUNT, "(");
}

static void offer_sample(void *completion, const char *name)
{
    offer(completion, name, " ");
}

static void offer_for_command(struct completion *completion, const struct capture_reader *reader,
                              const char *typed)
{
    if (!strchr(typed, ' ')) {
        completion->word = typed;
        for (const struct prompt_command *row = prompt_commands; row->name; row++)
            offer(completion, row->name, " ");
    } else if (strncmp(typed, ".run ", 5) == 0) {
        cli_each_sample(offer_sample, completion);
    } else if (strncmp(typed, ".probes ", 8) == 0) {
        offer_probes(completion, reader);
    }
}

struct completion completion_find(const struct capture_reader *reader, const char *typed)
{
    struct completion completion = {.word = word_start(typed, "_-.:*?")};
    struct scan scan = scan_text(typed);
    if (typed[0] == '.')
        offer_for_command(&completion, reader, typed);
    else if (scan.in_quotes || scan.in_comment)
        return completion;
    else if (scan.depth > 0 || scan.in_predicate)
        offer_names(&completion, reader, typed, scan.clause);
    else
        offer_probes(&completion, reader);
    return completion;
}

void completion_common_rest(const struct completion *completion, struct buffer *out)
{
    if (completion->choices.entries.count == 0)
        return;
    const struct interned *first = completion->choices.entries.items;
    size_t typed = strlen(completion->word), common = first->size;
    VECTOR_EACH(choice, &completion->choices.entries)
        while (strncmp(choice->bytes, first->bytes, common) != 0)
            common--;
    buffer_add(out, first->bytes + typed, common - typed);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void completion_list(const struct completion *completion, size_t width, struct buffer *out)
{
    const char *texts[MOST_LISTED];
    size_t all = completion->choices.entries.count, count = MIN_OF(all, COUNT_OF(texts));
    size_t column = 1;
    for (size_t i = 0; i < count; i++) {
        texts[i] = completion->choices.entries.items[i].bytes;
        column = MAX_OF(column, strlen(texts[i]) + 2);
    }
    qsort(texts, count, sizeof *texts, compare_texts);
    size_t across = MAX_OF(width / column, (size_t)1);
    for (size_t i = 0; i < count; i++) {
        bool ends_row = (i + 1) % across == 0 || i + 1 == count;
        buffer_printf(out, "%-*s%s", ends_row ? 0 : (int)column, texts[i], ends_row ? "\n" : "");
    }
    if (all > count)
        buffer_printf(out, "and %zu more\n", all - count);
}

void completion_free(struct completion *completion)
{
    interner_free(&completion->choices);
}
