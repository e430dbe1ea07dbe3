/* What the merge asks of a decoder, beyond columns.h. */
#ifndef FORMAT_READ_DECODER_H
#define FORMAT_READ_DECODER_H

#include "format/columns.h"

/* As capture_decode_round(), but every batch gets times and threads. */
bool decoder_decode_for_merge(struct capture_decoder *decoder, const struct capture_round *round,
                              const struct capture_selection *selection,
                              struct capture_round_batches *decoded, struct error *error);

#endif
