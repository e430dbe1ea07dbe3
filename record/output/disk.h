/*
 * The free space on the disk that the capture goes to. Asking for it can hang, as on a network
 * mount, so a thread of its own asks, and the guard reads the latest answer.
 */
#ifndef RECORD_OUTPUT_DISK_H
#define RECORD_OUTPUT_DISK_H

#include <stdint.h>

#include "base/error.h"

struct disk;

/* Waits for the first answer. `*disk` is NULL if the path is a pipe or a device. */
bool disk_open(struct disk **disk, const char *path, struct error *error);

/* Both take NULL. False if the space is not known. */
bool disk_space(const struct disk *disk, uint64_t *left, uint64_t *size);
void disk_close(struct disk *disk);

#endif
