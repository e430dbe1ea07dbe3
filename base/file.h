/* Whole files and whole writes. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/buffer.h"
#include "base/error.h"

/* Appends the file, which may be a pipe or in /proc. More than `limit` bytes is an error. */
bool file_read(const char *path, size_t limit, struct buffer *contents, struct error *error);

/* Writes everything, through signals and short writes. On failure errno says why. */
bool file_write_all(int fd, const void *bytes, size_t size) MUST_CHECK;

#endif
