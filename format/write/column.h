/* Chooses a coding for a column, and writes it. Failure shows in the packer. */
#ifndef FORMAT_WRITE_COLUMN_H
#define FORMAT_WRITE_COLUMN_H

#include "format/write/alphabet.h"
#include "format/write/packer.h"

/* Writes `count` values, at least one, and overwrites them as it works. Returns the greatest. */
uint64_t column_put(struct packer *packer, uint64_t *values, size_t count);

/*
 * The same for the gaps between events, which have no patterns to look for. None is above `bound`.
 */
void column_put_gaps(struct packer *packer, uint64_t *values, size_t count, uint64_t bound);

/* The same for values that an alphabet has already turned into symbols. */
void column_put_spelled(struct packer *packer, const struct alphabet *alphabet,
                        const uint8_t *symbols, size_t count, struct packer_habit *habit);

void column_put_constant(struct packer *packer, uint64_t value);

#endif
