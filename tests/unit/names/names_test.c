#include "analyze/names/table.h"

#include "tests/support/unit.h"

UNIT(memory_follows_what_is_held_and_not_what_passed)
{
    struct error error;
    struct names *names = names_open(&error);
    uint64_t held = names_add_text(names, "held", 4);
    char text[200] = {0};

    for (uint64_t i = 0; i < 200000; i++) {
        memcpy(text, &i, sizeof(i));
        assert_int_not_equal(names_add_text(names, text, sizeof(text)), NAMES_FAILED);
        if (!names_collection_is_due(names))
            continue;
        names_mark(names, held);
        names_mark(names, UINT64_MAX - i); /* no word */
        names_sweep(names);
    }
    assert_true(names_generation(names) > 5);
    assert_true(names->entries.count < 25000);
    assert_int_equal(names_add_text(names, "held", 4), held);
    names_close(names);
}

UNIT(an_id_means_nothing_after_its_segment_or_a_sweep)
{
    struct capture_blob blobs[FACT_FIRST_ID + 1] = {[FACT_FIRST_ID] = {"first\0junk", 10, false}};
    struct capture_segment segment = {.serial = 1, .blobs = blobs, .blob_count = COUNT_OF(blobs)};
    struct error error;
    struct names *names = names_open(&error);

    assert_int_equal(names_add_blob(names, &segment, FACT_FIRST_ID, 256),
                     names_add_text(names, "first", 5));
    assert_int_equal(names_add_blob(names, &segment, FACT_FIRST_ID, 3),
                     names_add_text(names, "fir", 3));
    blobs[FACT_FIRST_ID] = (struct capture_blob){"second", 6, false};
    segment.serial++;
    for (int pass = 0; pass < 2; pass++) {
        uint64_t word = names_add_blob(names, &segment, FACT_FIRST_ID, 256);
        assert_string_equal(names_text(names, word).bytes, "second");
        names_sweep(names);
    }
    names_close(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_follows_what_is_held_and_not_what_passed),
        cmocka_unit_test(an_id_means_nothing_after_its_segment_or_a_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
