/* Columns of every shape come back as they went in, and the regular ones cost next to nothing. */
#include "format/read/unpacker.h"
#include "format/write/column.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

enum shape {
    CONSTANT,
    FEW_VALUES,
    LONG_RUNS,
    COUNTING,
    RISING,
    FALLING,
    PAGES,
    POINTERS,
    SIZES_AND_ERRORS,
    ANY_WIDTH,
    CLOCK_STEPS,
    NOISE,
    TWO_STEPS,
    RARE_OUTLIERS,
    SHAPE_COUNT,
};

static uint64_t value_of(enum shape shape, size_t i, uint64_t previous, uint64_t random)
{
    uint64_t pointer = random % 700;
    const uint64_t values[SHAPE_COUNT] = {
        [CONSTANT] = UINT64_MAX,
        [FEW_VALUES] = random % 4 * UINT64_C(0x4000000000000001),
        [LONG_RUNS] = random % 200 ? previous : random,
        [COUNTING] = 1000 + i,
        [RISING] = previous + random % 1000,
        [FALLING] = previous - random % 3 * 4096,
        [PAGES] = 0x7f0000000123 + random % 1000000 * 4096,
        [POINTERS] = synthetic_random(&pointer),
        [SIZES_AND_ERRORS] = random % 10 ? (random >> 8) % 65536 : UINT64_MAX,
        [ANY_WIDTH] = random >> random % 64,
        [CLOCK_STEPS] = 100 + random % 3000 * 10 + ((random >> 32) % 16 == 0),
        [NOISE] = random,
        [TWO_STEPS] = 100 + i % 2,
        [RARE_OUTLIERS] = random % 2000 ? 1000 + (random >> 32) % 512 : random >> random % 64,
    };
    return values[shape];
}

static void check_pieces(struct unpacker *unpacker, const uint64_t *expected, size_t count)
{
    struct column_stream stream;
    uint64_t room[300];
    assert_true(unpacker_stream(unpacker, count, &stream));
    for (size_t done = 0, size; done < count; done += size) {
        size = MIN_OF(1 + done % COUNT_OF(room), count - done);
        assert_memory_equal(column_stream_take(&stream, size, room), expected + done,
                            size * sizeof *room);
    }
    assert_null(column_stream_take(&stream, 1, room));
}

static void check_decoding(const struct buffer *body, const uint64_t *expected, size_t count)
{
    struct unpacker unpacker = {0};
    struct bounds bounds;
    uint64_t *values = malloc(count * sizeof *values);
    assert_true(unpacker_begin(&unpacker, (uint8_t *)body->data, body->size - 8, 64 * (count + 2)));
    assert_true(unpacker_column(&unpacker, NULL, count, &bounds));
    assert_true(unpacker_column(&unpacker, values, count, &bounds));
    assert_int_equal(unpacker.directory.left, 0);
    assert_memory_equal(values, expected, count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        assert_in_range(values[i], bounds.low, bounds.high);
    unpacker_rewind(&unpacker);
    check_pieces(&unpacker, expected, count);
    free(values);
    unpacker_free(&unpacker);
}

/* Writes the column twice, to skip one and read the other. Returns the bits for each value. */
static double round_trip(enum shape shape, size_t count, bool as_gaps)
{
    uint64_t *values = malloc(2 * count * sizeof *values), *copy = values + count, random = count;
    for (size_t i = 0; i < count; i++)
        values[i] = value_of(shape, i, i ? values[i - 1] : 0, synthetic_random(&random));
    uint64_t bound = 0;
    for (size_t i = 0; i < count; i++)
        bound |= values[i];
    struct packer packer;
    struct buffer body = {0};
    assert_true(packer_init(&packer));
    for (int twice = 0; twice < 2; twice++) {
        memcpy(copy, values, count * sizeof *values);
        if (as_gaps)
            column_put_gaps(&packer, copy, count, bound);
        else
            column_put(&packer, copy, count);
    }
    packer_finish(&packer, &body);
    double bits = 4.0 * (double)body.size / (double)count;
    buffer_fill(&body, 0, 8);
    check_decoding(&body, values, count);
    buffer_free(&body);
    packer_free(&packer);
    free(values);
    return bits;
}

UNIT(every_shape_and_length_comes_back)
{
    static const size_t counts[] = {1, 2, 3, 64, 65, 100, 255, 256, 257, 1024, 1025, 4096, 5000};
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        for (size_t i = 0; i < COUNT_OF(counts); i++) {
            round_trip(shape, counts[i], false);
            round_trip(shape, counts[i], true);
        }
    }
}

UNIT(size_is_near_the_entropy)
{
    static const double most_bits[SHAPE_COUNT] = {
        [CONSTANT] = 0.01,  [FEW_VALUES] = 2.6,        [LONG_RUNS] = 0.5,
        [COUNTING] = 0.01,  [RISING] = 11.0,           [FALLING] = 2.3,
        [PAGES] = 20.5,     [POINTERS] = 12,           [ANY_WIDTH] = 39,
        [NOISE] = 65.0,     [SIZES_AND_ERRORS] = 17.0, [CLOCK_STEPS] = 16,
        [TWO_STEPS] = 0.02, [RARE_OUTLIERS] = 11,
    };
    for (enum shape shape = 0; shape < SHAPE_COUNT; shape++) {
        double bits = round_trip(shape, 50000, shape == CLOCK_STEPS);
        if (bits > most_bits[shape])
            fail_msg("shape %d takes %.2f bits a value", shape, bits);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape_and_length_comes_back),
        cmocka_unit_test(size_is_near_the_entropy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
