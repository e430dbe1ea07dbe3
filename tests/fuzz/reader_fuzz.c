/*
 * Any bytes, with their checksums made right, are read without a fault; every id that comes out
 * can be looked up; and the columns and the merge agree.
 */
/* options: -max_len=16384 -malloc_limit_mb=256 */
#include <zstd.h>

#include "format/columns.h"
#include "format/merge.h"
#include "tests/support/chunks.h"
#include "tests/support/synthetic.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t limit);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed);

/* Without zstd the writer stores blocks raw, where a mutation reaches the decoders. */
size_t ZSTD_compress2(ZSTD_CCtx *cctx, void *dst, size_t dstCapacity, const void *src,
                      size_t srcSize)
{
    (void)cctx, (void)dst, (void)dstCapacity, (void)src, (void)srcSize;
    return SIZE_MAX;
}

static void mutate_part(struct buffer *part)
{
    size_t room = 8;
    if (buffer_reserve(part, room))
        part->size = LLVMFuzzerMutate((uint8_t *)part->data, part->size, part->size + room);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t limit, unsigned seed)
{
    uint64_t random = seed, choice = synthetic_random(&random);
    struct loose_chunks loose;
    struct buffer out = {0};
    chunks_split(&loose, data, size);
    if (loose.chunks.count == 0 || choice % 2000 == 0) {
        struct synthetic plan = {seed, 3, 1 + seed % 2, 1 + seed % 5, 1 + seed % 11, seed % 3};
        if (seed % 7 == 0) /* long enough for every coding */
            plan = (struct synthetic){seed, 1, 1, 1, 300, 0};
        synthetic_write(&plan, &out, NULL);
    } else if (choice % 4 > 0) {
        struct loose_chunk *chunk = &loose.chunks.items[(choice >> 16) % loose.chunks.count];
        mutate_part(choice % 4 == 1 ? &chunk->summary : &chunk->body);
    }
    chunks_join(&loose, &out);
    size = MIN_OF(out.size, limit);
    memcpy(data, out.data, size);
    buffer_free(&out);
    return choice % 4 == 0 && choice % 2000 ? LLVMFuzzerMutate(data, size, limit) : size;
}

static void require(bool condition)
{
    if (!condition)
        abort();
}

static uint64_t look_up(const struct capture_segment *segment, enum capture_field_kind kind,
                        uint64_t value)
{
    if (kind == FIELD_INTEGER) {
        const struct capture_mapping *mapping = capture_find_mapping(segment, 1, value, value);
        return value + (mapping ? strlen(segment->files[mapping->file].path) : 0);
    }
    require(value < (kind == FIELD_STACK ? segment->stack_count : segment->blob_count));
    if (kind != FIELD_STACK)
        return (uint8_t)segment->blobs[value].bytes[segment->blobs[value].size] + value;
    const struct capture_stack *stack = &segment->stacks[value];
    for (uint32_t i = 0; i < MIN_OF(stack->depth, 4U); i++) {
        const struct capture_frame *frame = &stack->frames[i];
        const struct capture_symbol *symbol =
            capture_find_symbol(segment, frame->file, frame->offset);
        require(frame->file < segment->file_count);
        value += symbol ? (uint8_t)symbol->name[0] : 0;
    }
    for (uint32_t i = 0; i < MIN_OF(stack->interpreted_count, 4U); i++) {
        const struct capture_interpreted_frame *frame = &stack->interpreted[i];
        require(frame->function < segment->function_count && frame->before <= stack->depth);
        value += strlen(segment->functions[frame->function].name);
    }
    return value;
}

static uint64_t sum_column(const struct capture_column *column, uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; column->values && i < count; i++) {
        require(column->low <= column->values[i] && column->values[i] <= column->high);
        sum += column->values[i];
    }
    return sum;
}

static bool sum_columns(struct capture_decoder *decoder, const struct capture_round *round,
                        const struct capture_selection *selection, uint64_t *sum)
{
    struct error error;
    for (size_t i = 0; i < round->chunk_count; i++) {
        struct capture_batches batches;
        if (!capture_decode(decoder, round, &round->chunks[i], selection, &batches, &error))
            return false;
        for (size_t b = 0; b < batches.count; b++) {
            const struct capture_batch *batch = &batches.items[b];
            *sum += sum_column(&batch->threads, batch->count);
            for (uint32_t field = 0; field < batch->probe->field_count; field++)
                *sum += sum_column(&batch->fields[field], batch->count);
        }
    }
    return true;
}

static uint64_t sum_events(struct capture_merge *merge, const struct capture_round *round)
{
    const struct capture_segment *segment = round->segment;
    uint64_t sum = 0, time = round->start_time, looked_up = 0;
    size_t count = 0;
    for (const struct capture_event *event; (event = capture_merge_next(merge)); count++) {
        require(time <= event->time && event->time <= round->watermark);
        require(event->thread > 0 && event->thread < segment->thread_count);
        require(segment->threads[event->thread].execname != NULL);
        time = event->time;
        sum += event->thread;
        for (uint32_t i = 0; i < event->probe->field_count; i++) {
            sum += event->values[i];
            if (count < 16)
                looked_up += look_up(segment, event->probe->fields[i].kind, event->values[i]);
        }
    }
    __asm__ volatile("" : : "r"(looked_up));
    return sum;
}

/* The halves of a sound chunk add up. Any other may fail, but not go out of bounds. */
static void check_halves(struct capture_decoder *decoder, const struct capture_round *round,
                         const struct capture_chunk *chunk, bool is_sound)
{
    uint64_t middle = chunk->first_time + (chunk->last_time - chunk->first_time) / 2;
    const struct capture_span halves[] = {{0, middle}, {middle, UINT64_MAX}};
    struct capture_batches batches;
    struct error error;
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(halves); i++) {
        bool ok = capture_decode_span(decoder, round, chunk, NULL, halves[i], &batches, &error);
        require(ok || !is_sound);
        for (size_t b = 0; b < batches.count; b++)
            count += batches.items[b].count;
    }
    require(!is_sound || chunk->last_time == UINT64_MAX || count == chunk->event_count);
}

/* Condensed or not, a batch stands for all of its group's events, and its threads exist. */
static void check_counts(struct capture_decoder *decoder, const struct capture_round *round,
                         const struct capture_chunk *chunk, bool is_sound)
{
    static const struct capture_need need = {.events = true, .thread = true, .only_counts = true};
    const struct capture_need needs[] = {need, need, need};
    struct capture_batches batches;
    struct error error;
    bool ok = capture_decode(decoder, round, chunk,
                             &(struct capture_selection){needs, COUNT_OF(needs)}, &batches, &error);
    require(ok || !is_sound);
    for (size_t b = 0; b < batches.count; b++) {
        const struct capture_batch *batch = &batches.items[b];
        size_t count = 0;
        for (uint32_t i = 0; i < batch->count; i++) {
            require(batch->threads.values[i] > 0 &&
                    batch->threads.values[i] < round->segment->thread_count);
            count += batch->repeats ? batch->repeats[i] : 1;
        }
        require(count == chunk->groups[b].count);
    }
}

static void read_rounds(struct capture_reader *reader, const struct capture_selection *selection)
{
    struct error error;
    struct capture_decoder *decoder = capture_decoder_open(&error);
    struct capture_merge *merge = capture_merge_open(&error);
    for (const struct capture_round *round; capture_reader_next(reader, &round, &error) && round;) {
        uint64_t sum = 0;
        bool decodes = sum_columns(decoder, round, selection, &sum);
        if (!selection && round->chunk_count > 0) {
            check_halves(decoder, round, round->chunks, decodes);
            check_counts(decoder, round, round->chunks, decodes);
        }
        if (capture_merge_load(merge, round, selection, &error))
            require(decodes && sum == sum_events(merge, round));
        capture_round_release(round);
    }
    capture_merge_close(merge);
    capture_decoder_close(decoder);
}

static void on_damage(void *context, const struct capture_damage *damage)
{
    (void)context;
    require(damage->from <= damage->until && damage->text[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct capture_need needs[] = {{.events = true, .thread = true, .fields = {4}},
                                                {0},
                                                {0},
                                                {true, true, true, .fields = {6}}};
    static const struct capture_selection some = {needs, COUNT_OF(needs)};
    static const struct capture_reader_options options = {.on_damage = on_damage};
    struct loose_chunks loose;
    struct buffer bytes = {0};
    struct error error;
    size_t taken = chunks_split(&loose, data, size);
    chunks_join(&loose, &bytes);
    buffer_add(&bytes, data + taken, size - taken);

    struct capture_reader *reader =
        capture_reader_open_memory(bytes.data, bytes.size, &options, &error);
    if (reader) {
        read_rounds(reader, NULL);
        capture_reader_rewind(reader);
        capture_reader_select(reader, &some);
        capture_reader_limit_time(reader, SYNTHETIC_START + size % 3 * SYNTHETIC_ROUND, UINT64_MAX);
        read_rounds(reader, &some);
    }
    capture_reader_close(reader);
    buffer_free(&bytes);
    return 0;
}
