#include <pthread.h>

#include "format/columns.h"
#include "format/intake.h"
#include "tests/support/synthetic.h"
#include "tests/support/unit.h"

static const struct synthetic plan = {
    .seed = 9, .cpu_count = 4, .busy_cpus = 2, .round_count = 4, .events_per_round = 50};

enum {
    SECOND_ROUND = SYNTHETIC_START + SYNTHETIC_ROUND,
    WATERMARK = SECOND_ROUND + SYNTHETIC_ROUND,
    PATH_PROBE = 1,
};

static struct capture_writer *after_one_round(struct buffer *bytes)
{
    struct error error;
    struct capture_writer *writer = synthetic_open(&plan, synthetic_sink(bytes), &error);
    assert_true(synthetic_round(&plan, writer, 0, NULL, &error));
    return writer;
}

struct row {
    uint32_t probe, thread;
    uint64_t time, values[3];
};

static void append_rows(struct capture_stream *stream, const struct row *rows, size_t count,
                        bool is_by_intake)
{
    static struct capture_intake intake;
    if (!is_by_intake) {
        for (const struct row *row = rows; row < rows + count; row++)
            capture_stream_append(stream, row->probe, row->time, row->thread, row->values);
        return;
    }
    struct capture_cursor cursor = capture_intake_begin(&intake, stream, count);
    for (const struct row *row = rows; row < rows + count; row++)
        if (!capture_cursor_add(&cursor, row->probe, row->time, row->thread, row->values))
            cursor = capture_intake_add(&intake, cursor, row->probe, row->time, row->thread,
                                        row->values);
    capture_intake_end(&intake, cursor);
}

UNIT(a_round_that_breaks_a_rule_is_refused_and_the_rest_stays_readable)
{
    static const struct {
        uint32_t probe, thread;
        uint64_t first_time, second_time, blob;
        const char *message;
    } breaches[] = {
        {PATH_PROBE, 1, SECOND_ROUND + 2, SECOND_ROUND + 1, 0, "time goes backwards"},
        {PATH_PROBE, 1, SECOND_ROUND - 1, SECOND_ROUND, 0, "outside its round"},
        {PATH_PROBE, 1, WATERMARK, WATERMARK + 1, 0, "outside its round"},
        {PATH_PROBE, 0, WATERMARK, WATERMARK, 0, "no thread"},
        {PATH_PROBE, 99, WATERMARK, WATERMARK, 0, "has not defined"},
        {PATH_PROBE, 1, WATERMARK, WATERMARK, 9999, "has not defined"},
        {99, 1, WATERMARK, WATERMARK, 0, "was not added"},
    };
    for (size_t turn = 0; turn < 2 * COUNT_OF(breaches); turn++) {
        size_t i = turn / 2;
        struct buffer bytes = {0};
        struct transcript read = {0};
        struct error error;
        struct capture_writer *writer = after_one_round(&bytes);
        struct capture_stream *stream = capture_writer_stream(writer, 0);
        struct row rows[2];
        rows[0] = rows[1] = (struct row){breaches[i].probe,
                                         breaches[i].thread,
                                         breaches[i].first_time,
                                         {0, 0, breaches[i].blob}};
        rows[1].time = breaches[i].second_time;
        append_rows(stream, rows, 2, turn % 2);
        assert_false(capture_writer_end_round(writer, WATERMARK, 0, &error));
        assert_non_null(strstr(error.message, breaches[i].message));
        assert_true(capture_writer_finish(writer, "failed", &error));
        capture_writer_close(writer);
        assert_true(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
        assert_int_equal(read.events.count, plan.events_per_round);
        assert_int_equal(read.damage.count, 0);
        transcript_free(&read);
        buffer_free(&bytes);
    }
}

struct filler {
    struct capture_writer *writer;
    uint32_t cpu;
};

static void *fill_stream(void *context)
{
    const struct filler *filler = context;
    struct capture_stream *stream = capture_writer_stream(filler->writer, filler->cpu);
    for (uint32_t i = 0; i < 3000; i++) {
        const char text[] = {(char)('a' + i % 26), (char)('a' + i / 26 % 26)};
        const uint64_t values[] = {
            i, 0, capture_define_blob(filler->writer, &(struct capture_blob){text, 2, false})};
        capture_stream_append(stream, PATH_PROBE, SECOND_ROUND + 1 + i, 1, values);
    }
    capture_stream_seal(stream);
    return NULL;
}

UNIT(threads_fill_their_streams_at_once_and_share_definitions)
{
    struct buffer bytes = {0};
    struct transcript read = {0};
    struct error error;
    struct capture_writer *writer = after_one_round(&bytes);
    struct filler fillers[4];
    pthread_t threads[4];
    for (uint32_t cpu = 0; cpu < 4; cpu++) {
        fillers[cpu] = (struct filler){writer, cpu};
        assert_int_equal(pthread_create(&threads[cpu], NULL, fill_stream, &fillers[cpu]), 0);
    }
    for (uint32_t cpu = 0; cpu < 4; cpu++)
        pthread_join(threads[cpu], NULL);
    assert_true(capture_writer_end_round(writer, WATERMARK, 0, &error));
    capture_writer_close(writer);
    assert_true(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
    assert_int_equal(read.events.count, plan.events_per_round + 4 * 3000);
    const struct plain_event *events = read.events.items + plan.events_per_round;
    for (size_t i = 0; i < read.events.count - plan.events_per_round; i++) {
        assert_int_equal(events[i].cpu, i % 4);
        assert_int_equal(events[i].content, events[i - i % 4].content);
    }
    transcript_free(&read);
    buffer_free(&bytes);
}

UNIT(many_probes_fire_on_one_cpu)
{
    struct buffer bytes = {0};
    struct transcript read = {0};
    struct error error;
    struct capture_writer *writer = after_one_round(&bytes);
    for (uint32_t i = 0; i < 700; i++)
        assert_true(
            capture_writer_add_probe(writer, &(struct capture_probe){.id = 1000 + i}, &error));
    for (uint32_t i = 0; i < 5000; i++)
        capture_stream_append(capture_writer_stream(writer, 3), 4 + i * i % 700,
                              SECOND_ROUND + 1 + i, 1, NULL);
    assert_true(capture_writer_end_round(writer, WATERMARK, 0, &error));
    capture_writer_close(writer);
    assert_true(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
    assert_int_equal(read.events.count, plan.events_per_round + 5000);
    for (uint32_t i = 0; i < 5000; i++)
        assert_int_equal(read.events.items[plan.events_per_round + i].probe, 4 + i * i % 700);
    transcript_free(&read);
    buffer_free(&bytes);
}

enum {
    MIXED_ROWS = 20000,
    MIXED_ROUNDS = 4,
};

/* The fields begin to vary, and come to have many values, at moments that differ by round. */
static void mix_rows(struct row *rows, uint64_t round, uint32_t probe_count)
{
    uint64_t random = round + 1;
    for (uint64_t i = 0; i < MIXED_ROWS; i++) {
        uint64_t number = synthetic_random(&random), turn = round * MIXED_ROWS / 3;
        rows[i] = (struct row){
            .probe = 4 + (uint32_t)(number % 2 ? 0 : (number >> 8) % probe_count),
            .thread = i > turn && (number >> 20) % 3 == 0 ? 2 : 1,
            .time = SECOND_ROUND + 1 + (round * MIXED_ROWS + i) * 8 + (number >> 24) % 8,
            .values = {i < turn ? 7 : number >> 60, i < turn ? i / 900 : number,
                       round % 2 ? (number >> 32) % (255 + round) : 0},
        };
    }
}

static void check_rows(const struct buffer *bytes, struct row *rows, uint32_t probe_count)
{
    struct error error;
    const struct capture_round *round;
    struct capture_batches batches;
    struct capture_reader *reader =
        capture_reader_open_memory(bytes->data, bytes->size, NULL, &error);
    struct capture_decoder *decoder = capture_decoder_open(&error);
    assert_true(capture_reader_next(reader, &round, &error));
    capture_round_release(round);
    for (uint64_t number = 0; number < MIXED_ROUNDS; number++) {
        mix_rows(rows, number, probe_count);
        assert_true(capture_reader_next(reader, &round, &error));
        assert_int_equal(round->chunks->event_count, MIXED_ROWS);
        assert_true(capture_decode(decoder, round, round->chunks, NULL, &batches, &error));
        for (const struct capture_batch *batch = batches.items;
             batch < batches.items + batches.count; batch++) {
            for (uint32_t i = 0; i < batch->count; i++) {
                struct row read = {batch->probe->index,
                                   (uint32_t)batch->threads.values[i],
                                   batch->times[i],
                                   {batch->fields[0].values[i], batch->fields[1].values[i],
                                    batch->fields[2].values[i]}};
                uint64_t place = (read.time - SECOND_ROUND - 1) / 8 % MIXED_ROWS;
                assert_memory_equal(&read, &rows[place], sizeof read);
            }
        }
        capture_round_release(round);
    }
    capture_decoder_close(decoder);
    capture_reader_close(reader);
}

UNIT(events_come_back_however_they_were_appended)
{
    static struct row rows[MIXED_ROWS];
    static const struct capture_field fields[3] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    static const uint32_t probe_counts[] = {3, CAPTURE_INTAKE_BATCHES + 1, 700};
    for (size_t turn = 0; turn < 2 * COUNT_OF(probe_counts); turn++) {
        struct buffer bytes = {0};
        struct error error;
        struct capture_writer *writer = after_one_round(&bytes);
        for (uint32_t i = 0; i < probe_counts[turn / 2]; i++)
            assert_true(capture_writer_add_probe(
                writer, &(struct capture_probe){.id = 1000 + i, .fields = fields, .field_count = 3},
                &error));
        for (uint64_t round = 0; round < MIXED_ROUNDS; round++) {
            mix_rows(rows, round, probe_counts[turn / 2]);
            for (size_t at = 0; at < MIXED_ROWS; at += MIXED_ROWS / 4)
                append_rows(capture_writer_stream(writer, 1), rows + at, MIXED_ROWS / 4, turn % 2);
            assert_true(capture_writer_end_round(writer, rows[MIXED_ROWS - 1].time, 0, &error));
        }
        capture_writer_close(writer);
        check_rows(&bytes, rows, probe_counts[turn / 2]);
        buffer_free(&bytes);
    }
}

UNIT(heavy_definitions_end_the_segment_even_if_they_compress_to_nothing)
{
    static char text[CAPTURE_MAX_BLOB + 1];
    struct buffer bytes = {0};
    struct transcript read = {0};
    struct error error;
    struct capture_writer *writer = after_one_round(&bytes);
    for (uint32_t i = 0; i < 200; i++) {
        memcpy(text, &i, sizeof i);
        capture_define_blob(writer, &(struct capture_blob){text, sizeof text, false});
    }
    assert_int_equal(capture_writer_segment(writer), 0);
    assert_true(synthetic_round(&plan, writer, 1, NULL, &error));
    assert_int_equal(capture_writer_segment(writer), 1);
    assert_true(synthetic_round(&plan, writer, 2, NULL, &error));
    assert_true(capture_writer_finish(writer, "done", &error));
    capture_writer_close(writer);
    assert_true(transcript_of_bytes(&read, bytes.data, bytes.size, &error));
    assert_int_equal(read.events.count, 3 * plan.events_per_round);
    assert_int_equal(read.damage.count, 0);
    transcript_free(&read);
    buffer_free(&bytes);
}

static void define_ranges(struct capture_writer *writer, uint64_t *random, uint64_t count)
{
    uint32_t file = capture_define_file(writer, &(struct capture_file){.path = "/lib/a.so"});
    while (count-- > 0) {
        uint64_t number = synthetic_random(random), start = number % 500,
                 size = (number >> 16) % 40;
        capture_define_symbol(writer, &(struct capture_symbol){file, start, size, "f"});
        capture_define_mapping(writer,
                               &(struct capture_mapping){(number >> 32) % 2, (number >> 40) % 9,
                                                         start, start + size, 0, file});
    }
}

static void check_lookups(const struct capture_segment *segment, uint64_t point)
{
    const struct capture_symbol *symbol = NULL;
    const struct capture_mapping *mapping = NULL;
    for (uint32_t i = 0; i < segment->symbol_count; i++)
        if (point - segment->symbols[i].offset < segment->symbols[i].size)
            symbol = &segment->symbols[i];
    for (uint32_t i = 0; i < segment->mapping_count; i++) {
        const struct capture_mapping *next = &segment->mappings[i];
        if (next->space == 1 && next->start <= point && point < next->end && next->since <= 5 &&
            (!mapping || next->since >= mapping->since))
            mapping = next;
    }
    assert_ptr_equal(capture_find_symbol(segment, 1, point), symbol);
    assert_ptr_equal(capture_find_mapping(segment, 1, point, 5), mapping);
}

UNIT(lookups_see_what_was_defined_up_to_their_round)
{
    struct buffer bytes = {0};
    struct error error;
    const struct capture_round *rounds[12];
    uint64_t random = 1;
    struct capture_writer *writer = synthetic_open(&plan, synthetic_sink(&bytes), &error);
    for (uint64_t i = 0; i < COUNT_OF(rounds); i++) {
        define_ranges(writer, &random, i * 7 % 20);
        assert_true(capture_writer_end_round(writer, WATERMARK + i, 0, &error));
    }
    capture_writer_close(writer);
    struct capture_reader *reader =
        capture_reader_open_memory(bytes.data, bytes.size, NULL, &error);
    for (size_t i = 0; i < COUNT_OF(rounds); i++)
        assert_true(capture_reader_next(reader, &rounds[i], &error));
    for (size_t i = 0; i < COUNT_OF(rounds); i++) {
        for (uint64_t point = 0; point < 550; point++)
            check_lookups(rounds[i]->segment, point);
        capture_round_release(rounds[i]);
    }
    capture_reader_close(reader);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_round_that_breaks_a_rule_is_refused_and_the_rest_stays_readable),
        cmocka_unit_test(threads_fill_their_streams_at_once_and_share_definitions),
        cmocka_unit_test(many_probes_fire_on_one_cpu),
        cmocka_unit_test(events_come_back_however_they_were_appended),
        cmocka_unit_test(heavy_definitions_end_the_segment_even_if_they_compress_to_nothing),
        cmocka_unit_test(lookups_see_what_was_defined_up_to_their_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
