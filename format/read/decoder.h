/* Decoding several chunks into one decoder's memory, for the merge. */
#ifndef FORMAT_READ_DECODER_H
#define FORMAT_READ_DECODER_H

#include "format/columns.h"

/* A chunk's selected events. */
struct decoded_chunk {
    struct capture_batches batches;
    const uint32_t *sequence; /* for each event in order, its batch */
    size_t event_count;
};

/*
 * Fills one of `decoded` for each chunk of the round. Batches get times and threads but no
 * positions, and a constant column may hold only its first value.
 */
bool decoder_decode_round(struct capture_decoder *decoder, const struct capture_round *round,
                          const struct capture_selection *selection, struct decoded_chunk *decoded,
                          struct error *error);

#endif
