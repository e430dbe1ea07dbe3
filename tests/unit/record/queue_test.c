/* The reading end of a ring, with this test in the kernel's place. */
#include "record/bpf/probe.h"
#include "record/drain/queue.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

enum {
    PLAIN,
    IN_TURN,
    WITH_PATH,
    PROBE_COUNT,
    MOST_FIELDS = 20,
    PER_PASS = 60,
    PASSES = 200,
};

static const struct queue_traits traits[PROBE_COUNT] = {
    [IN_TURN] = {.is_special = true, .is_in_turn = true},
    [WITH_PATH] = {.is_special = true, .first_payload = 0, .payload_end = 1},
};

static const struct rings rings = {.size = RING_MIN_SIZE, .secret = 0x87654321};

/* Positions start a little below 2^32, where the halves that a queue keeps wrap around. */
static struct queue open_queue(void)
{
    size_t size = sizeof(struct ring) + rings.size + RING_MAX_RECORD;
    struct ring *ring = memset(aligned_alloc(64, size), 0, size);
    ring->head = ring->tail = (UINT64_C(1) << 32) - 3 * rings.size;
    return (struct queue){.rings = &rings, .ring = ring, .scanned = ring->head};
}

static void close_queue(struct queue *queue)
{
    free(queue->ring);
    queue_free(queue);
}

static void scan(struct queue *queue)
{
    queue_scan(queue, &(struct queue_scan){UINT64_MAX, traits, COUNT_OF(traits), false});
}

static struct record *put(struct queue *queue, int32_t probe, uint64_t time, uint32_t field_count)
{
    struct ring *ring = queue->ring;
    struct record *record = queue_record(queue, (uint32_t)ring->head);
    *record = (struct record){rings_tag(&rings, ring->head), (uint32_t)RECORD_FIELD(field_count),
                              time, 1, probe};
    memset(record->fields, 0, field_count * sizeof *record->fields);
    ring->head += record->size;
    assert_true(ring->head - ring->tail <= rings.size);
    return record;
}

/* The times of a pass are the next ones, but each may have changed places with a near one. */
static void put_shuffled(struct queue *queue, uint64_t first_time, uint64_t *random)
{
    uint64_t times[PER_PASS] = {0};
    for (size_t i = 0; i < PER_PASS; i++) {
        size_t back = synthetic_random(random) % 16 / 5, other = i - MIN_OF(i, back);
        times[i] = times[other];
        times[other] = first_time + i;
    }
    for (size_t i = 0; i < PER_PASS; i++) {
        uint64_t number = synthetic_random(random);
        if (number % 16 == 0)
            put(queue, RECORD_THREAD, 0, 2);
        put(queue, (int32_t)(times[i] % PROBE_COUNT), times[i],
            1 + (uint32_t)(number >> 8) % MOST_FIELDS);
    }
}

UNIT(events_come_once_and_in_time_order_over_many_laps)
{
    struct queue queue = open_queue();
    uint64_t random = 5, next = 1;
    for (uint64_t pass = 0; pass < PASSES; pass++) {
        put_shuffled(&queue, 1 + pass * PER_PASS, &random);
        scan(&queue);
        assert_int_equal(queue.scanned, queue.ring->head);
        uint64_t until = (pass + 1) * PER_PASS - synthetic_random(&random) % (PER_PASS / 2);
        assert_int_equal(queue_count_until(&queue, until), until + 1 - next);
        for (; next <= until; next++) {
            const struct record *record = queue_first(&queue, &queue.events);
            assert_int_equal(record->time, next);
            if (record->probe == IN_TURN)
                assert_ptr_equal(queue_record(&queue, queue.in_turn.items[queue.in_turn.first++]),
                                 record);
            queue_pass(&queue, 1);
        }
        queue_release(&queue, until);
    }
    assert_true(queue.scanned > UINT32_MAX);
    assert_int_equal(queue.retried.count, 0);
    close_queue(&queue);
}

UNIT(a_late_event_keeps_its_room_and_a_missing_path_is_noted)
{
    struct queue queue = open_queue();
    put(&queue, PLAIN, 10, 1);
    uint64_t late = queue.ring->head;
    put(&queue, WITH_PATH, 30, 1)->fields[0] = (uint64_t)PAYLOAD_RETRIED;
    put(&queue, PLAIN, 20, 1)->fields[0] = (uint64_t)PAYLOAD_RETRIED;
    scan(&queue);
    queue_pass(&queue, queue_count_until(&queue, 25));
    queue_release(&queue, 25);
    assert_int_equal(queue.ring->tail, late);
    assert_int_equal(queue.retried.count, 1);
    assert_int_equal(queue_first(&queue, &queue.retried)->time, 30);

    queue_pass(&queue, queue_count_until(&queue, 30));
    queue_release(&queue, 30);
    assert_int_equal(queue.ring->tail, queue.ring->head);
    assert_int_equal(queue.retried.count, 0);
    close_queue(&queue);
}

UNIT(an_open_record_holds_back_those_after_it)
{
    struct queue queue = open_queue();
    put(&queue, PLAIN, 10, 1);
    struct record *open = put(&queue, PLAIN, 20, 1);
    put(&queue, PLAIN, 30, 1);
    open->tag ^= 1;
    scan(&queue);
    assert_int_equal(queue.events.count, 1);
    assert_int_equal(queue.complete_until, 0);

    open->tag ^= 1;
    scan(&queue);
    assert_int_equal(queue.events.count, 3);
    assert_true(queue.complete_until > 30);
    close_queue(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_once_and_in_time_order_over_many_laps),
        cmocka_unit_test(a_late_event_keeps_its_room_and_a_missing_path_is_noted),
        cmocka_unit_test(an_open_record_holds_back_those_after_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
