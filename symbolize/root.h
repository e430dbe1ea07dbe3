/* Opens files by names that a traced process chose, with that process's idea of "/". */
#ifndef SYMBOLIZE_ROOT_H
#define SYMBOLIZE_ROOT_H

#include <fcntl.h>

/* In place of a directory's descriptor: our own view of the file system. */
#define OWN_ROOT AT_FDCWD

/*
 * A descriptor for reading, or -1 with errno set. Neither links nor ".." lead out of `root`.
 * Anything but a regular file is refused unopened, since opening a device or a FIFO has effects.
 */
int root_open_file(int root, const char *path);

/* A directory to use as a root, or -1. */
int root_open_directory(int root, const char *path);

#endif
