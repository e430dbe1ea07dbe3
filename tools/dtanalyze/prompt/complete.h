/* What Tab offers: commands, scripts, the capture's probes and fields, and D's own names. */
#ifndef TOOLS_DTANALYZE_PROMPT_COMPLETE_H
#define TOOLS_DTANALYZE_PROMPT_COMPLETE_H

#include "base/buffer.h"
#include "base/interner.h"
#include "format/reader.h"

struct completion {
    const char *word;        /* the end of what was typed */
    struct interner choices; /* each starts with the word, and is printable ASCII */
};

/* `typed` is the query up to the cursor, and must outlive the result. */
struct completion completion_find(const struct capture_reader *reader, const char *typed);

/* Appends what all choices have after the word. */
void completion_common_rest(const struct completion *completion, struct buffer *out);

/* Appends the choices in columns. */
void completion_list(const struct completion *completion, size_t width, struct buffer *out);

void completion_free(struct completion *completion);

#endif
