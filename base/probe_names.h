/* What is special about the names of probes in applications. */
#ifndef BASE_PROBE_NAMES_H
#define BASE_PROBE_NAMES_H

#include <stdbool.h>

/* Among a capture's other probes, starts a description by which pid or fbt probes were chosen. */
#define PROBE_REQUEST_MARK '='

/* The type of an argument that the recorder could not locate. */
#define PROBE_UNAVAILABLE_ARGUMENT "void"

/* Whether the provider ends in a process id, as pid12 and python12 do. */
bool probe_is_in_process(const char *provider);

/* Whether it is "pid" and a process id. */
bool probe_is_of_pid_provider(const char *provider);

/*
 * Matches a description's module. In a process, "libc" and "libc.so" also match libc.so.6, and
 * "a.out" matches the file that is not a shared library by its name.
 */
bool probe_module_matches(const char *pattern, const char *provider, const char *module);

#endif
