/* Writes a column in the BINS coding. */
#ifndef FORMAT_WRITE_BINS_H
#define FORMAT_WRITE_BINS_H

#include "format/write/packer.h"

/* Fits bins to values that lie in [low, high], most of them probably near their least. */
void bins_put_fitted(struct packer *packer, const uint64_t *values, size_t count, uint64_t low,
                     uint64_t high, enum byte_stream_kind kind);

/* For a column that is symbols already, each of which stands for one of `values`. */
void bins_put_symbols(struct packer *packer, const uint8_t *symbols, size_t count,
                      const uint64_t *values, size_t value_count, struct packer_habit *habit);

#endif
