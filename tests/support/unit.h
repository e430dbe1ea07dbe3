/* cmocka, after the headers that it needs and does not include. */
#ifndef TESTS_SUPPORT_UNIT_H
#define TESTS_SUPPORT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Opens a case: `UNIT(name) { ... }`. */
#define UNIT(name) static void name(void **state __attribute__((unused)))

#endif
