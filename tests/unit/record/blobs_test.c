/* However a payload gets its id, it is the one that defining it alone would give. */
#include "record/drain/blobs.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

enum {
    COUNT = 20000,
    ROOM = 24,
};

UNIT(payloads_that_differ_slightly_keep_their_own_ids)
{
    static const struct synthetic plan = {.seed = 1, .cpu_count = 1};
    static const struct fact facts[] = {{.field.kind = FIELD_STRING},
                                        {.field.kind = FIELD_USER_MEMORY}};
    static char payloads[COUNT][ROOM];
    static struct taken takens[COUNT];
    static uint64_t ids[COUNT];
    static struct blobs blobs;
    struct buffer bytes = {0};
    struct error error;
    struct capture_writer *writer = synthetic_open(&plan, synthetic_sink(&bytes), &error);
    uint64_t random = 3;
    blobs_begin(&blobs, writer);
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t number = synthetic_random(&random);
        uint32_t size = (uint32_t)(i * ROOM / COUNT + number % 2);
        memset(payloads[i], 'a', ROOM);
        payloads[i][(number >> 8) % ROOM] = (number >> 16) % 2 ? 'b' : '\0';
        takens[i] = (struct taken){0, payloads[i], size, (number >> 24) % 4 == 0};
        blobs_ask(&blobs, &facts[i % 2], &takens[i], &ids[i]);
    }
    blobs_settle(&blobs);
    for (size_t i = 0; i < COUNT; i++) {
        struct capture_blob blob = blob_of_payload(&facts[i % 2], &takens[i]);
        assert_int_equal(ids[i], capture_define_blob(writer, &blob));
    }
    assert_int_not_equal(capture_define_blob(writer, &(struct capture_blob){"a", 1, false}),
                         capture_define_blob(writer, &(struct capture_blob){"a", 1, true}));
    capture_writer_close(writer);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(payloads_that_differ_slightly_keep_their_own_ids),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
