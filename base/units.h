/* Durations, rates and sizes as people write them. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdbool.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)
#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

/* "90s", "1.5m", "250ms"; units are ns, us, ms, s, m, h, d and DTrace's long forms. Bare: seconds.
 */
bool units_parse_duration(const char *text, uint64_t *nanoseconds);

/* The N of tick-N and profile-N: a whole duration, or "99hz". Bare: hertz. Never yields 0. */
bool units_parse_period(const char *text, uint64_t *nanoseconds);

/* "4096", "64k", "8m", "1g", "1t", in either case, with an optional "b" or "ib". */
bool units_parse_size(const char *text, uint64_t *bytes);

struct unit_text {
    char text[32];
};

/* Three digits or so, for people: "1.25 s", "3.4 MiB". */
struct unit_text units_duration_text(uint64_t nanoseconds);
struct unit_text units_size_text(uint64_t bytes);

#endif
