/* The running kernel's version. */
#ifndef RECORD_KERNEL_RELEASE_H
#define RECORD_KERNEL_RELEASE_H

#include "base/error.h"

/*
 * If the kernel is older than the recorder supports, makes the error say that. An old kernel is not
 * refused beforehand, since distributions add newer features to theirs.
 */
void kernel_release_explain(struct error *error);

#endif
