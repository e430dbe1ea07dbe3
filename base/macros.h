#ifndef BASE_MACROS_H
#define BASE_MACROS_H

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))

/* `unit` must be a power of two. */
#define ROUND_UP(value, unit) (((value) + (unit)-1) & ~((unit)-1 + 0 * (value)))

/* -1, 0 or 1, for qsort() callbacks. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index, first) __attribute__((format(printf, format_index, first)))
/* Also for a function that only prefetches: GCC drops calls of one, as having no effect. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define MUST_CHECK __attribute__((warn_unused_result))

/*
 * A load that may read what was just stored waits until the addresses of all earlier stores are
 * known. A loop that loads where it is to store then takes its turns strictly one after another. So
 * such loops go in strides: they find the addresses of a whole stride before they store anything.
 */
#define STRIDE 4
#define EACH_OF_STRIDE(i, count) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < (count); (i)++)

#endif
