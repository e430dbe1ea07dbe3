#include "tools/dtanalyze/prompt/complete.h"

#include "tools/cli/samples.h"
#include "tools/dtanalyze/prompt/prompt.h"

enum {
    MOST_LISTED = 200
};

static void offer_sample(void *completion, const char *name)
{
    analyze_offer(completion, name, " ");
}

struct analyze_completion completion_find(const struct analyze_capture *capture, const char *typed)
{
    struct analyze_completion completion = analyze_completion_open(typed);
    if (typed[0] != '.') {
        analyze_complete(&completion, capture, typed);
    } else if (!strchr(typed, ' ')) {
        completion.word = typed;
        for (const struct prompt_command *row = prompt_commands; row->name; row++)
            analyze_offer(&completion, row->name, " ");
    } else if (strncmp(typed, ".run ", 5) == 0) {
        cli_each_sample(offer_sample, &completion);
    } else if (strncmp(typed, ".probes ", 8) == 0) {
        analyze_complete_probe(&completion, capture);
    }
    return completion;
}

void completion_common_rest(const struct analyze_completion *completion, struct buffer *out)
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

void completion_list(const struct analyze_completion *completion, size_t width, struct buffer *out)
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
