/* What may come next in half-typed D: the capture's probes and fields, and D's own names. */
#include <ctype.h>
#include <stdio.h>

#include "analyze/analyze.h"
#include "base/glob.h"
#include "dlang/builtins.h"
#include "format/probes.h"

enum {
    PART_COUNT = 4,
    LONGEST_CHOICE = 256,
};

/* Where half-typed D has got to. */
struct scan {
    int depth; /* of braces */
    bool in_predicate, in_comment, in_quotes;
    const char *clause; /* where the last one starts */
};

/* To the closing quote, or to the end of the line. */
static const char *skip_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += at[0] == '\\' && at[1] ? 2 : 1;
    return at;
}

static void take_character(struct scan *scan, const char *at)
{
    if (*at == '{') {
        scan->depth++;
        scan->in_predicate = false;
    } else if (*at == '}' && scan->depth > 0 && --scan->depth == 0) {
        scan->clause = at + 1;
    } else if (*at == '/' && scan->depth == 0) {
        scan->in_predicate = true;
    }
}

static struct scan scan_text(const char *text)
{
    struct scan scan = {.clause = text};
    for (const char *at = text; *at; at++) {
        if (*at == '"' || *at == '\'') {
            at = skip_quoted(at);
            scan.in_quotes = *at == '\0';
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            scan.in_comment = !end;
            at = end ? end + 1 : at;
        } else {
            take_character(&scan, at);
        }
        if (scan.in_quotes || scan.in_comment)
            break;
    }
    return scan;
}

bool analyze_is_unfinished(const char *text)
{
    struct scan scan = scan_text(text);
    return scan.depth > 0 || scan.in_comment;
}

struct description {
    char text[LONGEST_CHOICE];
    const char *parts[PART_COUNT];
    size_t count;
};

/* A name from a capture is untrusted, and a choice gets typed into the user's program. */
void analyze_offer(struct analyze_completion *completion, const char *name, const char *ending)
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
static void offer_probes(struct analyze_completion *completion, const struct capture_reader *reader)
{
    static const char *const own[] = {"BEGIN", "END", "ERROR", "tick-1s"};
    struct description description;
    split(&description, completion->word, strlen(completion->word));
    size_t last = description.count - 1;
    if (last > 0)
        completion->word = strrchr(completion->word, ':') + 1;
    for (size_t i = 0; last == 0 && i < COUNT_OF(own); i++)
        analyze_offer(completion, own[i], " ");
    for (uint32_t i = 0; reader && i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *probe = capture_reader_probe(reader, i);
        if (!analyze_is_hidden(probe) && parts_match(&description, last, probe, 0))
            analyze_offer(completion, part_of(probe, last), last == PART_COUNT - 1 ? " " : ":");
    }
}

static void offer_fields_of(struct analyze_completion *completion,
                            const struct capture_probe *probe)
{
    for (uint32_t i = 0; i < probe->argument_count; i++) {
        char name[32];
        snprintf(name, sizeof name, "arg%u", i);
        analyze_offer(completion, name, "");
        snprintf(name, sizeof name, "args[%u]", i);
        analyze_offer(completion, name, "");
    }
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (probe->fields[i].kind != FIELD_STACK && !capture_is_file_field(&probe->fields[i]))
            analyze_offer(completion, probe->fields[i].name, "");
}

static void offer_fields(struct analyze_completion *completion, const struct capture_reader *reader,
                         const char *clause)
{
    struct description description;
    for (size_t size; clause += strspn(clause, ", \t\n"), (size = strcspn(clause, ", \t\n/{")) > 0;
         clause += size) {
        split(&description, clause, size);
        for (uint32_t i = 0; reader && i < capture_reader_probe_count(reader); i++) {
            const struct capture_probe *probe = capture_reader_probe(reader, i);
            if (parts_match(&description, description.count, probe, PART_COUNT - description.count))
                offer_fields_of(completion, probe);
        }
    }
}

static void offer_builtins(struct analyze_completion *completion, const struct d_builtin *rows,
                           size_t count, const char *ending)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].name && rows[i].name[0] != '_' &&
            !(rows[i].traits & (D_ALTERS_SYSTEM | D_IS_UNLISTED)))
            analyze_offer(completion, rows[i].name, ending);
}

static void offer_names(struct analyze_completion *completion, const struct capture_reader *reader,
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
    offer_builtins(completion, d_builtin_variables, D_VAR_COUNT, "");
    offer_builtins(completion, d_subroutines, D_SUB_COUNT, "(");
    offer_builtins(completion, d_actions, D_ACTION_COUNT, "(");
    offer_builtins(completion, d_aggregating_functions, D_AGG_FUNCTION_COUNT, "(");
}

struct analyze_completion analyze_completion_open(const char *typed)
{
    return (struct analyze_completion){.word = word_start(typed, "_-.:*?")};
}

void analyze_completion_close(struct analyze_completion *completion)
{
    interner_free(&completion->choices);
}

void analyze_complete_probe(struct analyze_completion *completion,
                            const struct analyze_capture *capture)
{
    offer_probes(completion, analyze_reader(capture));
}

void analyze_complete(struct analyze_completion *completion, const struct analyze_capture *capture,
                      const char *typed)
{
    struct scan scan = scan_text(typed);
    if (scan.in_quotes || scan.in_comment)
        return;
    if (scan.depth > 0 || scan.in_predicate)
        offer_names(completion, analyze_reader(capture), typed, scan.clause);
    else
        analyze_complete_probe(completion, capture);
}
