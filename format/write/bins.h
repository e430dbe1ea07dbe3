/* Writes a column in the BINS coding. */
#ifndef FORMAT_WRITE_BINS_H
#define FORMAT_WRITE_BINS_H

#include "format/write/packer.h"

/* Fits bins to values that lie in [low, high], most of them probably near `low`. */
void bins_put_fitted(struct packer *packer, const uint64_t *values, size_t count, uint64_t low,
                     uint64_t high, enum stream_kind kind);

/* One bin for each value. False, with nothing written, if there are more than `limit` of them. */
bool bins_put_exact(struct packer *packer, const uint64_t *values, size_t count, size_t limit);

/* For values that are bytes already, all below `limit`. */
void bins_put_bytes(struct packer *packer, const struct buffer *bytes, size_t limit);

#endif
