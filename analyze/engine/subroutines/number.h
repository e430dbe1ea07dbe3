/* Integers to text and back, in any base from 2 to 36. */
#ifndef ANALYZE_ENGINE_SUBROUTINES_NUMBER_H
#define ANALYZE_ENGINE_SUBROUTINES_NUMBER_H

#include <stdint.h>

#include "analyze/engine/subroutines/span.h"

enum {
    NUMBER_TEXT_SIZE = 64
};

static inline bool number_is_base(int64_t base)
{
    return base >= 2 && base <= 36;
}

/* lltostr(): only base 10 has a sign; base 8 starts with "0" and base 16 with "0x". */
struct span number_to_text(int64_t value, unsigned base, char room[NUMBER_TEXT_SIZE]);

/* strtoll(): reads as many digits as there are, after blanks and a sign. Overflow wraps. */
uint64_t number_from_text(struct span text, unsigned base);

#endif
