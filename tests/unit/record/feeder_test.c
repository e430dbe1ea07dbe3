/* Events go from a ring to a capture, with this test in the kernel's place. */
#include "record/drain/feeder.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

enum {
    WITHOUT_FIELDS = 2, /* a probe of the synthetic capture */
    SERIAL = 1,
    WATERMARK = SYNTHETIC_START + 1000,
    EVENT_COUNT = 5,
};

static const struct rings rings = {.size = RING_MIN_SIZE};

static struct queue queue_of(const int64_t *offsets)
{
    size_t size = sizeof(struct ring) + rings.size + RING_MAX_RECORD;
    struct queue queue = {.rings = &rings, .ring = memset(aligned_alloc(64, size), 0, size)};
    for (size_t i = 0; i < EVENT_COUNT; i++) {
        uint64_t head = queue.ring->head;
        *queue_record(&queue, (uint32_t)head) =
            (struct record){rings_tag(&rings, head), sizeof(struct record),
                            (uint64_t)(WATERMARK + offsets[i]), .state = SERIAL};
        queue.ring->head += sizeof(struct record);
    }
    queue_scan(&queue, &(struct queue_scan){UINT64_MAX, &(struct queue_traits){0}, 1, false});
    return queue;
}

static void feed(struct capture_writer *writer, const int64_t *offsets, uint64_t until)
{
    struct thread_entry thread = {.thread = {.incarnation = 1, .space = 1, .execname = "late"}};
    struct thread_table threads = {0};
    map_insert(&threads.by_serial, SERIAL)->pointer = &thread;
    struct feeder feeder = {.queue = queue_of(offsets), .stream = capture_writer_stream(writer, 0)};
    feeder_run(&feeder, &(struct feed_span){writer, &threads, NULL,
                                            &(struct numbered){.in_capture = WITHOUT_FIELDS},
                                            &(uint32_t){WITHOUT_FIELDS}, WATERMARK, until});
    free(feeder.queue.ring);
    queue_free(&feeder.queue);
    map_free(&threads.by_serial);
}

/* The times are counted from the watermark. */
static void expect_times(const int64_t *offsets, uint64_t span, const uint64_t *expected)
{
    struct buffer bytes = {0};
    struct transcript read = {0};
    struct error error;
    struct capture_writer *writer =
        synthetic_open(&(struct synthetic){.cpu_count = 1}, synthetic_sink(&bytes), &error);
    assert_true(capture_writer_end_round(writer, WATERMARK, 0, &error));
    feed(writer, offsets, WATERMARK + span);
    assert_true(capture_writer_end_round(writer, WATERMARK + span, 0, &error));
    assert_true(capture_writer_finish(writer, "done", &error));
    assert_true(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
    assert_int_equal(read.events.count, EVENT_COUNT);
    for (size_t i = 0; i < EVENT_COUNT; i++)
        assert_int_equal(read.events.items[i].time - WATERMARK, expected[i]);
    transcript_free(&read);
    capture_writer_close(writer);
    buffer_free(&bytes);
}

UNIT(events_behind_the_watermark_keep_times_of_their_own)
{
    expect_times((int64_t[]){-9, -8, -7, 50, 60}, 100, (uint64_t[]){1, 2, 3, 50, 60});
}

UNIT(they_neither_pass_later_events_nor_leave_the_round)
{
    expect_times((int64_t[]){-9, -8, -7, 1, 60}, 100, (uint64_t[]){1, 2, 3, 3, 60});
    expect_times((int64_t[]){-9, -8, -7, -6, 2}, 2, (uint64_t[]){1, 2, 2, 2, 2});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_behind_the_watermark_keep_times_of_their_own),
        cmocka_unit_test(they_neither_pass_later_events_nor_leave_the_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
