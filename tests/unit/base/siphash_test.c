#include "base/siphash.h"
#include "tests/support/unit.h"

/* The key and the messages count up from 0, as in the algorithm's paper. */
UNIT(matches_the_published_values)
{
    const struct siphash_key key = {0x0706050403020100U, 0x0f0e0d0c0b0a0908U};
    const uint8_t message[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    assert_int_equal(siphash(key, message, 0), 0x726fdb47dd0e0e31U);
    assert_int_equal(siphash(key, message, 15), 0xa129ca6149be45e5U);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(matches_the_published_values)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
