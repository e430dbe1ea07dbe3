#include "base/hash.h"

#include "tests/support/unit.h"

/* Captures store these values. The first is the one that xxHash publishes for no input. */
UNIT(is_xxh3)
{
    assert_int_equal(hash_bytes("", 0, 0), 0x2d06800538d394c2U);
    assert_int_not_equal(hash_bytes("a", 1, 0), hash_bytes("a", 1, 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(is_xxh3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
