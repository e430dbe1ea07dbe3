/* A capture cut at any byte, or with any byte changed: what is whole is read, the rest is named. */
#include <errno.h>
#include <unistd.h>

#include "format/wire/chunk.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

static const struct synthetic plan = {.seed = 3,
                                      .cpu_count = 2,
                                      .busy_cpus = 2,
                                      .round_count = 5,
                                      .events_per_round = 12,
                                      .rounds_per_segment = 2};

struct place {
    struct chunk_header header;
    size_t start, end;
    uint32_t round, cpu;
};

struct sample {
    struct buffer bytes;
    struct transcript expected;
    VECTOR(struct place) chunks;
};

static void make_sample(struct sample *sample)
{
    *sample = (struct sample){0};
    synthetic_write(&plan, &sample->bytes, &sample->expected);
    uint32_t rounds = 0;
    for (struct place place = {0}; place.end < sample->bytes.size;) {
        const uint8_t *at = (uint8_t *)sample->bytes.data + place.end;
        assert_true(chunk_header_load(at, &place.header));
        place.start = place.end;
        place.end += CHUNK_HEADER_SIZE + place.header.summary_size + place.header.body_size;
        rounds += place.header.kind == CHUNK_ROUND;
        place.round = rounds - (place.header.kind >= CHUNK_ROUND);
        place.cpu = at[CHUNK_HEADER_SIZE];
        assert_true(VECTOR_PUSH(&sample->chunks, place));
    }
}

static void free_sample(struct sample *sample)
{
    buffer_free(&sample->bytes);
    transcript_free(&sample->expected);
    VECTOR_FREE(&sample->chunks);
}

static const struct place *chunk_of(const struct sample *sample, const struct plain_event *event)
{
    uint64_t round = (event->time - SYNTHETIC_START) / SYNTHETIC_ROUND;
    VECTOR_EACH(place, &sample->chunks)
        if (place->header.kind == CHUNK_EVENTS && place->round == round && place->cpu == event->cpu)
            return place;
    abort();
}

static bool is_reported(const struct transcript *read, uint64_t time)
{
    VECTOR_EACH(damage, &read->damage)
        if (damage->kind != DAMAGE_HARMLESS && damage->from <= time && time <= damage->until)
            return true;
    return false;
}

/* Nothing is made up, only events in [first, end) of the file are lost, and each loss is named. */
static size_t check_survivors(const struct sample *sample, const struct transcript *read,
                              size_t first, size_t end)
{
    size_t found = 0;
    VECTOR_EACH(event, &sample->expected.events) {
        if (found < read->events.count &&
            !memcmp(event, &read->events.items[found], sizeof *event)) {
            found++;
            continue;
        }
        const struct place *place = chunk_of(sample, event);
        assert_true(place->end > first && place->start < end);
        assert_true(is_reported(read, event->time));
    }
    assert_int_equal(found, read->events.count);
    return sample->expected.events.count - found;
}

static bool read_through_pipe(struct transcript *read, const char *bytes, size_t size,
                              struct error *error)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], bytes, size), size);
    close(ends[1]);
    struct capture_reader_options options = transcript_options(read);
    struct capture_reader *reader = capture_reader_open_fd(ends[0], "pipe", &options, error);
    bool ok = reader && transcript_read(read, reader, NULL, error);
    capture_reader_close(reader);
    close(ends[0]);
    return ok;
}

static bool read_bytes(struct transcript *read, const char *bytes, size_t size, bool as_pipe,
                       struct error *error)
{
    return as_pipe ? read_through_pipe(read, bytes, size, error)
                   : transcript_of_bytes(read, bytes, size, error);
}

UNIT(a_cut_at_any_byte_keeps_every_whole_chunk)
{
    struct sample sample;
    make_sample(&sample);
    for (size_t turn = 2; turn < 2 * sample.bytes.size; turn++) {
        struct transcript read = {0};
        struct error error;
        size_t size = turn / 2;
        bool ok = read_bytes(&read, sample.bytes.data, size, turn % 2, &error);
        assert_int_equal(ok, size >= sample.chunks.items[0].end);
        if (ok) {
            check_survivors(&sample, &read, size, SIZE_MAX);
            assert_int_equal(read.damage.count, 1);
            assert_int_equal(read.damage.items[0].kind, DAMAGE_CUT_SHORT);
        } else {
            assert_int_equal(error.system_code, EBADMSG);
        }
        transcript_free(&read);
    }
    free_sample(&sample);
}

static size_t segment_end(const struct sample *sample, const struct place *place)
{
    const struct place *last = &sample->chunks.items[sample->chunks.count - 1];
    while (place < last && place[1].header.segment == place->header.segment)
        place++;
    return place->end;
}

static void check_changed_byte(struct sample *sample, const struct place *place, size_t at,
                               bool as_pipe)
{
    struct transcript read = {0};
    struct error error;
    char saved = sample->bytes.data[at];
    sample->bytes.data[at] = (char)(saved ^ 1 << at % 8);
    assert_true(read_bytes(&read, sample->bytes.data, sample->bytes.size, as_pipe, &error));
    sample->bytes.data[at] = saved;
    assert_int_equal(read.damage.count, 1);
    if (place->header.kind == CHUNK_EVENTS) {
        assert_true(check_survivors(sample, &read, place->start, place->end) > 0);
        assert_int_equal(read.damage.items[0].kind, DAMAGE_EVENTS);
    } else {
        check_survivors(sample, &read, place->start, segment_end(sample, place));
    }
    transcript_free(&read);
}

UNIT(a_changed_byte_costs_an_event_chunk_or_at_most_a_segment)
{
    struct sample sample;
    make_sample(&sample);
    VECTOR_EACH(place, &sample.chunks) {
        for (size_t at = place->start; at < place->end; at++) {
            check_changed_byte(&sample, place, at, false);
            check_changed_byte(&sample, place, at, true);
        }
    }
    free_sample(&sample);
}

/* Puts `size` bytes in the place of [start, end). */
static void read_spliced(const struct sample *sample, size_t start, size_t end, const void *bytes,
                         size_t size, struct transcript *read)
{
    struct buffer spliced = {0};
    struct error error;
    buffer_add(&spliced, sample->bytes.data, start);
    buffer_add(&spliced, bytes, size);
    buffer_add(&spliced, sample->bytes.data + end, sample->bytes.size - end);
    assert_true(transcript_of_bytes(read, spliced.data, spliced.size, &error));
    buffer_free(&spliced);
}

UNIT(a_removed_chunk_is_noticed)
{
    struct sample sample;
    make_sample(&sample);
    VECTOR_EACH(place, &sample.chunks) {
        struct transcript read = {0};
        read_spliced(&sample, place->start, place->end, "", 0, &read);
        assert_int_equal(read.damage.count, 1);
        bool is_events = place->header.kind == CHUNK_EVENTS;
        check_survivors(&sample, &read, place->start,
                        is_events ? place->end : segment_end(&sample, place));
        transcript_free(&read);
    }
    free_sample(&sample);
}

UNIT(stray_bytes_lose_nothing_even_if_they_hold_another_capture)
{
    struct sample sample;
    struct synthetic other = plan;
    struct buffer stray = {0};
    make_sample(&sample);
    other.seed++;
    buffer_add_string(&stray, "junk");
    synthetic_write(&other, &stray, NULL);
    VECTOR_EACH(place, &sample.chunks) {
        struct transcript read = {0};
        read_spliced(&sample, place->end, place->end, stray.data, stray.size, &read);
        assert_int_equal(check_survivors(&sample, &read, 0, 0), 0);
        assert_int_equal(read.damage.count, 1);
        assert_int_equal(read.damage.items[0].kind, DAMAGE_HARMLESS);
        transcript_free(&read);
    }
    buffer_free(&stray);
    free_sample(&sample);
}

UNIT(two_recordings_in_one_file_are_refused)
{
    struct synthetic other = plan;
    struct buffer bytes = {0};
    struct transcript read = {0};
    struct error error;
    other.seed++;
    synthetic_write(&plan, &bytes, NULL);
    synthetic_write(&other, &bytes, NULL);
    assert_false(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
    assert_non_null(strstr(error.message, "holds a second recording"));
    transcript_free(&read);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_at_any_byte_keeps_every_whole_chunk),
        cmocka_unit_test(a_changed_byte_costs_an_event_chunk_or_at_most_a_segment),
        cmocka_unit_test(a_removed_chunk_is_noticed),
        cmocka_unit_test(stray_bytes_lose_nothing_even_if_they_hold_another_capture),
        cmocka_unit_test(two_recordings_in_one_file_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
