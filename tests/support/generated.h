/* Seeded captures of the provider `app`, and seeded programs that the columnar path takes. */
#ifndef TESTS_SUPPORT_GENERATED_H
#define TESTS_SUPPORT_GENERATED_H

#include <stdint.h>

#include "base/buffer.h"

/*
 * Three seconds of app::read and app::write, entry and return. Threads migrate, are renamed and
 * end; a few facts are missing, unreadable or cut; some seeds lose events. Aborts on failure.
 */
void generate_capture(uint64_t seed, int fd);

/* The same probes, with threads that change at every event: from two to more than a vector holds.
 */
void generate_crowded_capture(uint32_t cpu_count, int fd);

void generate_program(uint64_t seed, struct buffer *text);

#endif
