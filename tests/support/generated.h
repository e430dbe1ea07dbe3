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

void generate_program(uint64_t seed, struct buffer *text);

#endif
