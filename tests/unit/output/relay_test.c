#include <unistd.h>

#include "base/thread.h"
#include "base/units.h"
#include "format/reader.h"
#include "record/output/relay.h"
#include "tests/support/unit.h"

enum {
    ROUNDS_UNREAD = 20000,
    LIMIT = 16 * 1024
};

struct listener {
    int fd;
    _Atomic uint64_t watermark;
    uint64_t rounds, gaps;
};

static bool write_to_relay(void *relay, const void *bytes, size_t size, struct error *error)
{
    return relay_write(relay, bytes, size, error);
}

static void count_gap(void *context, const struct capture_damage *damage)
{
    ((struct listener *)context)->gaps += damage->kind != DAMAGE_HARMLESS;
}

static void *listen_to_end(void *context)
{
    struct listener *listener = context;
    struct error error;
    const struct capture_reader_options options = {count_gap, listener};
    struct capture_reader *reader = capture_reader_open_fd(listener->fd, "relay", &options, &error);
    const struct capture_round *round;
    while (reader && capture_reader_next(reader, &round, &error) && round) {
        listener->rounds++;
        listener->watermark = round->watermark;
        capture_round_release(round);
    }
    capture_reader_close(reader);
    return NULL;
}

static void add_round(struct capture_writer *writer, struct relay *relay, uint64_t watermark)
{
    struct error error;
    assert_true(capture_writer_end_round(writer, watermark, 0, &error));
    relay_end_round(relay, writer);
}

UNIT(a_reader_that_fell_behind_rejoins_and_learns_of_the_gap)
{
    struct listener listener = {0};
    struct error error;
    struct relay *relay = relay_open(LIMIT, &listener.fd, &error);
    assert_non_null(relay);
    struct capture_writer *writer =
        capture_writer_open(&(struct capture_info){.cpu_count = 1},
                            (struct capture_sink){write_to_relay, relay}, &error);
    assert_non_null(writer);
    uint64_t time = 0;
    while (time < ROUNDS_UNREAD)
        add_round(writer, relay, ++time);

    pthread_t thread;
    assert_true(thread_start(&thread, listen_to_end, &listener, &error));
    while (listener.watermark <= ROUNDS_UNREAD && time < 2 * (uint64_t)ROUNDS_UNREAD) {
        add_round(writer, relay, ++time);
        usleep(1000);
    }
    assert_true(capture_writer_finish(writer, "done", &error));
    relay_close(relay);
    pthread_join(thread, NULL);
    assert_int_equal(listener.watermark, time);
    assert_true(listener.gaps >= 1);
    assert_true(listener.rounds < ROUNDS_UNREAD / 2);
    capture_writer_close(writer);
    close(listener.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_fell_behind_rejoins_and_learns_of_the_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
