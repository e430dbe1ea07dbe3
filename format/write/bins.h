/* Writes a column in the BINS coding. */
#ifndef FORMAT_WRITE_BINS_H
#define FORMAT_WRITE_BINS_H

#include "format/write/packer.h"

/* Fits bins to values that lie in [low, high], most of them probably near their least. */
void bins_put_fitted(struct packer *packer, const uint64_t *values, size_t count, uint64_t low,
                     uint64_t high, enum stream_kind kind);

/*
 * One bin for each value, and gives the greatest. False, with nothing written, if there are more
 * than `limit` of them.
 */
bool bins_put_exact(struct packer *packer, const uint64_t *values, size_t count, size_t limit,
                    uint64_t *high);

/* For a column that is symbols already, each of which stands for one of `values`. */
void bins_put_symbols(struct packer *packer, const struct buffer *symbols, const uint64_t *values,
                      size_t value_count);

#endif
