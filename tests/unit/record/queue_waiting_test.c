/* What a ring's reader does with records that it cannot take yet, and at the last scan. */
#include "record/drain/queue.h"

#include <string.h>

#include "base/units.h"
#include "tests/support/unit.h"

#define START NS_PER_SECOND

enum {
    KNOWN,
    OTHER,
    UNKNOWN,
    RECORD_SIZE = 64,
};

enum stage {
    RESERVED,
    OPEN,
    COMMITTED
};

static const struct rings rings = {.size = RING_MIN_SIZE, .secret = 0x80001234};
static const struct queue_traits traits[UNKNOWN];

static struct queue open_queue(void)
{
    size_t size = sizeof(struct ring) + RING_MIN_SIZE;
    return (struct queue){.rings = &rings, .ring = memset(aligned_alloc(64, size), 0, size)};
}

static void close_queue(struct queue *queue)
{
    free(queue->ring);
    queue_free(queue);
}

static void write_event(struct queue *queue, int32_t probe, enum stage stage)
{
    uint64_t position = queue->ring->head;
    uint32_t tag = rings_tag(&rings, position);
    queue->ring->head += RECORD_SIZE;
    if (stage != RESERVED)
        *queue_record(queue, (uint32_t)position) =
            (struct record){stage == OPEN ? ~tag : tag, stage == OPEN ? 0 : RECORD_SIZE,
                            START + position, .probe = probe};
}

static void scan(struct queue *queue, uint64_t later, bool is_last)
{
    queue_scan(queue, &(struct queue_scan){START + later, traits, COUNT_OF(traits), is_last});
}

UNIT(the_last_scan_counts_open_records_and_keeps_those_behind_them)
{
    struct queue queue = open_queue();
    write_event(&queue, KNOWN, COMMITTED);
    write_event(&queue, OTHER, OPEN);
    write_event(&queue, OTHER, OPEN);
    write_event(&queue, KNOWN, COMMITTED);
    write_event(&queue, KNOWN, RESERVED);
    write_event(&queue, KNOWN, COMMITTED);
    write_event(&queue, KNOWN, OPEN);

    scan(&queue, NS_PER_SECOND, false);
    assert_int_equal(queue.events.count, 1);
    assert_int_equal(queue.complete_until, 0);
    assert_false(queue.ring->has_lost);

    scan(&queue, NS_PER_SECOND, true);
    assert_int_equal(queue.events.count, 3);
    assert_true(queue.ring->has_lost);
    assert_int_equal(queue.ring->lost_by[OTHER].count, 2);
    assert_int_equal(queue.ring->lost_by[KNOWN].count, 1);
    assert_int_equal(queue.ring->lost, 1);
    close_queue(&queue);
}

UNIT(an_event_waits_a_while_for_its_probe_to_be_declared)
{
    struct queue queue = open_queue();
    write_event(&queue, UNKNOWN, COMMITTED);
    write_event(&queue, KNOWN, COMMITTED);

    scan(&queue, 10 * NS_PER_MS, false);
    assert_int_equal(queue.events.count, 0);
    assert_int_equal(queue.complete_until, 0);

    scan(&queue, NS_PER_SECOND, false);
    assert_int_equal(queue.events.count, 1);
    assert_true(queue.complete_until > START);
    close_queue(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_scan_counts_open_records_and_keeps_those_behind_them),
        cmocka_unit_test(an_event_waits_a_while_for_its_probe_to_be_declared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
