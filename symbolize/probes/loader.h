/* Foresees which files a program will map as it starts, without running any of it. */
#ifndef SYMBOLIZE_PROBES_LOADER_H
#define SYMBOLIZE_PROBES_LOADER_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Visits the real paths of the program, or of a script's interpreter, and of the libraries that it
 * needs under our own environment. False if `visit` gives false or memory runs out.
 */
bool loader_each_file(const char *program, bool (*visit)(void *context, const char *path),
                      void *context);

/* The path of the next entry for `name` in the bytes of ld.so.cache, or NULL. Start `*at` at 0. */
const char *loader_search_cache(const char *cache, size_t size, const char *name, size_t *at);

#endif
