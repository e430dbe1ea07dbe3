/*
 * Carries one source's definitions into the output's segment, each when an event first needs it.
 * So nothing of an event that is left out reaches the output: no string, stack or mapping.
 */
#ifndef EDIT_TRANSLATOR_H
#define EDIT_TRANSLATOR_H

#include "base/map.h"
#include "edit/redact/redactor.h"
#include "format/merge.h"
#include "format/writer.h"

struct id_map {
    VECTOR(uint32_t) ids; /* by the source's id: the output's, or 0 */
};

/* Items that are copied once their owner is: mappings by space, symbols by file. */
struct waiting_list {
    struct map owners;
    VECTOR(uint32_t) next; /* by item */
};

/* Set the first three, and zero the rest. */
struct id_translator {
    struct capture_writer *writer;
    struct redactor *redactor; /* or NULL */
    uint64_t salt;

    const struct capture_segment *segment;
    uint64_t serial, output_segment;
    struct id_map threads, texts, buffers, stacks, files, functions;
    struct waiting_list mappings, symbols;
    bool out_of_memory;
};

/* Call it whenever the source's round or the output's has changed. False if memory ran out. */
bool translator_enter(struct id_translator *translator, const struct capture_segment *segment);

/* `is_anonymous` leaves out who its thread was. */
void translator_append(struct id_translator *translator, const struct capture_event *event,
                       uint32_t probe, bool is_anonymous);

void translator_free(struct id_translator *translator);

#endif
