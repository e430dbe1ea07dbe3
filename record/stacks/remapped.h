/*
 * To get huge pages, a program may copy its text into anonymous memory, or a file on hugetlbfs, and
 * map that in the same place. The rest of its file stays mapped just above, which gives it away.
 */
#ifndef RECORD_STACKS_REMAPPED_H
#define RECORD_STACKS_REMAPPED_H

#include "record/stacks/images.h"

/*
 * `mapping` is of the region, and its image has no binary. If the region is such a copy, the
 * mapping gets the image and the offset of the original. It may read /proc.
 */
void remapped_restore(struct images *images, const struct region *region, struct image_owner owner,
                      uint64_t now, struct mapping *mapping);

#endif
