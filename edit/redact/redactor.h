/*
 * Replaces what is sensitive with tokens. A token is a keyed hash: equal originals give equal
 * tokens, wherever they occur, and without the key no guess at an original can be tested.
 *
 * The redact_ functions change a copy in place. What they point it to lasts until the next
 * redactor_tidy(). When memory runs out they give empty text, never the original.
 */
#ifndef EDIT_REDACT_REDACTOR_H
#define EDIT_REDACT_REDACTOR_H

#include "base/buffer.h"
#include "base/interner.h"
#include "base/siphash.h"
#include "format/merge.h"

/* The lines of `text` are a token, a tab and what it stands for. */
struct redaction_table {
    struct interner tokens;
    struct buffer *text;
};

struct redactor {
    struct siphash_key key;
    VECTOR(const char *) kept;
    struct interner modules;        /* of the probes in applications */
    struct interner probe_literals; /* holds some of `kept` */
    struct redaction_table *table;  /* NULL unless one is wanted */
    struct arena arena;
    struct buffer text;
    bool out_of_memory;
};

/* Adds to `kept` the program's literals that name probes, as in /probefunc == "read"/. */
void redactor_study(struct redactor *redactor, const struct capture_reader *reader);

/* Frees the results so far. False if memory ever ran out. */
bool redactor_tidy(struct redactor *redactor);

void redactor_free(struct redactor *redactor);

/* description.c */
void redact_info(struct redactor *redactor, struct capture_info *info);
void redact_probe(struct redactor *redactor, struct capture_probe *probe);
bool redact_keeps_text(const struct capture_field *field);
const char *redact_reason(struct redactor *redactor, const char *reason);

/* definitions.c */
void redact_thread(struct redactor *redactor, struct capture_thread *thread);
void redact_blob(struct redactor *redactor, struct capture_blob *blob, bool is_text);
void redact_file(struct redactor *redactor, struct capture_file *file);
void redact_function(struct redactor *redactor, struct capture_function *function);
void redact_frame(struct redactor *redactor, struct capture_frame *frame);
void redact_symbol(struct redactor *redactor, const struct capture_segment *segment,
                   struct capture_symbol *symbol);
void redact_mapping(struct redactor *redactor, const struct capture_segment *segment,
                    struct capture_mapping *mapping);
uint64_t redact_integer(struct redactor *redactor, const struct capture_segment *segment,
                        const struct capture_event *event, uint32_t field);
bool redact_field_is_address(const struct capture_probe *probe, uint32_t field);

/* program.c: D source, with its comments removed and its strings replaced. */
const char *redact_program(struct redactor *redactor, const char *source);
void redact_visit_literals(const char *source,
                           void (*visit)(void *context, const char *text, size_t size),
                           void *context);

/* tokens.c */
void redactor_add_tokens(const struct redactor *redactor, struct buffer *out, const char *text,
                         size_t size);
const char *redactor_keep_result(struct redactor *redactor, struct buffer *text); /* empties it */
const char *redact_text(struct redactor *redactor, const char *text);             /* takes NULL */
const char *redact_module(struct redactor *redactor, const char *path);

/*
 * For the module of a description, which may be a glob or a short name: the token of the one file
 * that it stood for. It stays if it tells nothing, or matches nothing and is not `is_private`.
 * Otherwise it becomes a token that matches no probe.
 */
const char *redact_module_pattern(struct redactor *redactor, const char *pattern, bool is_private);
uint64_t redact_number(const struct redactor *redactor, uint64_t number);
uint64_t redact_kernel_address(const struct redactor *redactor, uint64_t address);

/* Negative numbers look like addresses of kernel text, but hardly ever like those below it. */
static inline bool is_kernel_data_address(uint64_t value)
{
    return value >> 56 == 0xff && value >> 40 != 0xffffff;
}

#endif
