/* Awkward events come back from the intake, and a round that lacks memory is refused whole. */
#include "format/columns.h"
#include "format/intake.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

/* The linker sends the libraries' allocations here. The one that brings this to 0 fails. */
static long allocations_left;

/* NOLINTBEGIN: the names are the linker's */
void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size), *__wrap_realloc(void *old, size_t size);

static bool allocation_fails(void)
{
    return allocations_left > 0 && --allocations_left == 0;
}

void *__wrap_malloc(size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return allocation_fails() ? NULL : __real_realloc(old, size);
}
/* NOLINTEND */

enum {
    ROUNDS = 3,
    MOST_EVENTS = 4000,
    SHAPES = 9,
};

struct trial {
    uint64_t seed;
    uint32_t probe_count, widest, event_count; /* the last is for each round */
};

static struct event {
    uint32_t probe, thread;
    uint64_t time, values[CAPTURE_MAX_FIELDS];
} events[ROUNDS][MOST_EVENTS];

static uint32_t field_count_of(const struct trial *trial, uint32_t probe)
{
    return probe == 0 ? trial->widest : (probe - 1) % 3;
}

static uint64_t value_of(uint64_t shape, uint64_t i, uint64_t random)
{
    static const uint64_t extremes[] = {0, 1, INT64_MAX, (uint64_t)INT64_MIN, UINT64_MAX};
    uint64_t extreme = extremes[(random >> 40) % COUNT_OF(extremes)], pointer = random % 300;
    const uint64_t values[SHAPES] = {
        UINT64_MAX,
        extreme,
        i < 700 ? 5 : random % 256,
        i < 900 ? random % 3 : random,
        random % 500 ? 1000 + (random >> 16) % 5000 : extreme,
        random >> random % 64,
        INT64_MAX - 1000 + i * 4096,
        i / 200,
        synthetic_random(&pointer),
    };
    return values[shape % SHAPES];
}

/* Each round gives each field another shape. */
static void make_events(const struct trial *trial)
{
    uint64_t random = trial->seed, time = SYNTHETIC_START;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (uint32_t i = 0; i < trial->event_count; i++) {
            struct event *event = &events[round][i];
            uint64_t number = synthetic_random(&random);
            time += 1 + (number % 700 ? (number >> 16) % 900 : number >> 6);
            event->time = time;
            event->probe = (number >> 32) % 3 ? 0 : (uint32_t)(number >> 36) % trial->probe_count;
            event->thread = i > 300 * round && number >> 63 ? 2 : 1;
            for (uint32_t field = 0; field < field_count_of(trial, event->probe); field++)
                event->values[field] =
                    value_of(trial->seed + field + 4 * round, i, synthetic_random(&random));
        }
    }
}

static struct capture_writer *open_writer(const struct trial *trial, struct buffer *bytes)
{
    struct error error;
    struct capture_field fields[CAPTURE_MAX_FIELDS];
    struct capture_info info = {.cpu_count = 1, .start_time = SYNTHETIC_START};
    struct capture_writer *writer = capture_writer_open(&info, synthetic_sink(bytes), &error);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = (struct capture_field){.name = "a"};
    for (uint32_t i = 0; i < trial->probe_count; i++) {
        struct capture_probe probe = {
            .id = i + 1, .fields = fields, .field_count = field_count_of(trial, i)};
        assert_true(capture_writer_add_probe(writer, &probe, &error));
    }
    for (uint32_t tid = 1; tid <= 2; tid++)
        assert_int_equal(capture_define_thread(writer, &(struct capture_thread){.tid = tid}), tid);
    return writer;
}

static void take_in(struct capture_stream *stream, const struct event *first, size_t count)
{
    static struct capture_intake intake;
    struct capture_cursor cursor = capture_intake_begin(&intake, stream, count);
    for (const struct event *at = first; at < first + count; at++)
        if (!capture_cursor_add(&cursor, at->probe, at->time, at->thread, at->values))
            cursor =
                capture_intake_add(&intake, cursor, at->probe, at->time, at->thread, at->values);
    capture_intake_end(&intake, cursor);
}

/* Returns how many rounds were written. Their intakes are of uneven lengths. */
static uint32_t write_rounds(const struct trial *trial, struct capture_writer *writer)
{
    struct error error;
    for (uint32_t round = 0; round < ROUNDS; round++) {
        for (size_t at = 0, count; at < trial->event_count; at += count) {
            count = MIN_OF(1 + 4 * at, trial->event_count - at);
            take_in(capture_writer_stream(writer, 0), events[round] + at, count);
        }
        uint64_t watermark = events[round][trial->event_count - 1].time;
        if (!capture_writer_end_round(writer, watermark, 0, &error)) {
            assert_non_null(strstr(error.message, "memory"));
            return round;
        }
    }
    return ROUNDS;
}

static void check_batch(const struct trial *trial, const struct capture_batch *batch,
                        const struct event *expected)
{
    uint32_t probe = batch->probe->index, row = 0;
    for (const struct event *event = expected; event < expected + trial->event_count; event++) {
        if (event->probe != probe)
            continue;
        assert_true(row < batch->count);
        assert_int_equal(batch->times[row], event->time);
        assert_int_equal(batch->threads.values[row], event->thread);
        for (uint32_t field = 0; field < field_count_of(trial, probe); field++)
            assert_int_equal(batch->fields[field].values[row], event->values[field]);
        row++;
    }
    assert_int_equal(row, batch->count);
}

static void check_rounds(const struct trial *trial, const struct buffer *bytes, uint32_t count)
{
    struct error error;
    const struct capture_round *round;
    struct capture_batches batches;
    struct capture_reader *reader =
        capture_reader_open_memory(bytes->data, bytes->size, NULL, &error);
    struct capture_decoder *decoder = capture_decoder_open(&error);
    assert_non_null(reader);
    for (uint32_t number = 0; number < count; number++) {
        assert_true(capture_reader_next(reader, &round, &error));
        assert_int_equal(round->chunks->event_count, trial->event_count);
        assert_true(capture_decode(decoder, round, round->chunks, NULL, &batches, &error));
        for (size_t i = 0; i < batches.count; i++)
            check_batch(trial, &batches.items[i], events[number]);
        capture_round_release(round);
    }
    assert_true(capture_reader_next(reader, &round, &error));
    assert_null(round);
    capture_decoder_close(decoder);
    capture_reader_close(reader);
}

/* False if the allocation that was to fail was never made, or none was to. */
static bool round_trip(const struct trial *trial, long failing)
{
    struct error error;
    struct buffer bytes = {0};
    assert_non_null(buffer_reserve(&bytes, 1 << 20));
    struct capture_writer *writer = open_writer(trial, &bytes);
    allocations_left = failing;
    uint32_t written = write_rounds(trial, writer);
    bool has_failed = failing > 0 && allocations_left == 0;
    allocations_left = 0;
    assert_true(has_failed || written == ROUNDS);
    bool is_finished = capture_writer_finish(writer, "done", &error);
    assert_true(is_finished || written == 0);
    capture_writer_close(writer);
    if (is_finished)
        check_rounds(trial, &bytes, written);
    buffer_free(&bytes);
    return has_failed;
}

UNIT(awkward_events_come_back)
{
    static const struct trial trials[] = {
        {1, 1, 0, MOST_EVENTS},
        {2, 2, CAPTURE_MAX_FIELDS, MOST_EVENTS},
        {3, CAPTURE_INTAKE_BATCHES, 9, 3000},
        {4, CAPTURE_INTAKE_BATCHES + 1, 9, 3000},
        {5, 256, 9, MOST_EVENTS},
        {6, 600, 9, MOST_EVENTS},
        {7, 1, CAPTURE_MAX_FIELDS, 1},
        {8, 1, 9, CAPTURE_INTAKE_BATCH_SIZE + 1},
        {9, 1, 9, 511},
        {10, 1, 9, 1025},
    };
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        make_events(&trials[i]);
        round_trip(&trials[i], 0);
    }
}

UNIT(each_allocation_may_fail)
{
    static const struct trial trial = {11, 3, SHAPES, 1700};
    long failing = 1;
    make_events(&trial);
    while (round_trip(&trial, failing))
        failing++;
    assert_true(failing > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(awkward_events_come_back),
        cmocka_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
