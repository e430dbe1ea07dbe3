/* Walks the payloads of a record in a ring. */
#ifndef RECORD_DRAIN_PAYLOAD_H
#define RECORD_DRAIN_PAYLOAD_H

#include "record/bpf/probe.h"
#include "record/rings/ring.h"

struct payloads {
    const unsigned char *next, *end;
};

static inline struct payloads payloads_of(const struct record *record, uint32_t field_count)
{
    return (struct payloads){(const unsigned char *)&record->fields[field_count],
                             (const unsigned char *)record + record->size};
}

/* Takes the payload that a field's word describes. False if the word says that there is none. */
static inline bool payloads_take(struct payloads *payloads, uint64_t word, struct taken *taken)
{
    uint32_t size = (uint32_t)word & (PAYLOAD_TRUNCATED - 1);
    if ((int64_t)word < 0 || payloads->next + size > payloads->end)
        return false;
    *taken = (struct taken){0, payloads->next, size, (word & PAYLOAD_TRUNCATED) != 0};
    payloads->next += ROUND_UP(size, 8);
    return true;
}

#endif
