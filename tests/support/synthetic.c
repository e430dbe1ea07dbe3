#include "tests/support/synthetic.h"

#include <stdio.h>

#include "base/hash.h"
#include "format/merge.h"

enum {
    MOST_FIELDS = 4,
    LATE_ROUND = 3,
};

static const struct capture_argument arguments[] = {{"int", 0}, {"char *", 1}};
static const struct capture_field read_fields[] = {
    {.name = "arg0"}, {.name = "arg1"}, {.name = "arg2"}};
static const struct capture_field open_fields[] = {
    {.name = "arg0"},
    {.name = "arg1"},
    {"copyinstr(arg1)", FIELD_USER_MEMORY, FIELD_IS_TEXT | FIELD_IS_PATH, 1, 4096},
};
static const struct capture_field sample_fields[] = {
    {.name = "arg0"}, {.name = "arg1"}, {"ustack", .kind = FIELD_STACK}};

#define FIELDS(array) .arguments = arguments, COUNT_OF(arguments), array, COUNT_OF(array)

static const struct capture_probe probes[SYNTHETIC_PROBES] = {
    {0, 10, "syscall", "vmlinux", "read", "entry", FIELDS(read_fields), SYNTHETIC_START},
    {0, 11, "syscall", "vmlinux", "openat", "entry", FIELDS(open_fields), SYNTHETIC_START},
    {0, 12, "syscall", "vmlinux", "sync", "entry", .attach_time = SYNTHETIC_START},
    {0, 7, "profile", "", "", "profile-97", FIELDS(sample_fields), SYNTHETIC_START, "pid == 1"},
    {0, 900, "pid7", "a.out", "late", "entry", FIELDS(read_fields),
     SYNTHETIC_START + (uint64_t)LATE_ROUND *SYNTHETIC_ROUND},
};

uint64_t synthetic_random(uint64_t *state)
{
    return hash_integer(*state += UINT64_C(0x9e3779b97f4a7c15));
}

static bool write_to_buffer(void *context, const void *bytes, size_t size, struct error *error)
{
    struct buffer *buffer = context;
    buffer_add(buffer, bytes, size);
    return !buffer->failed || error_no_memory(error);
}

struct capture_sink synthetic_sink(struct buffer *bytes)
{
    return (struct capture_sink){write_to_buffer, bytes};
}

struct capture_writer *synthetic_open(const struct synthetic *plan, struct capture_sink sink,
                                      struct error *error)
{
    static const struct capture_source source = {'n', "", "syscall:::entry"};
    struct capture_info info = {.recorder = "test",
                                .host = "box",
                                .cpu_count = plan->cpu_count,
                                .start_time = SYNTHETIC_START,
                                .sources = &source,
                                .source_count = 1};
    uint64_t identity = hash_integer(plan->seed + 1);
    memcpy(info.recording, &identity, sizeof identity);
    struct capture_writer *writer = capture_writer_open(&info, sink, error);
    for (size_t i = 0; writer && i + 1 < SYNTHETIC_PROBES; i++) {
        if (!capture_writer_add_probe(writer, &probes[i], error)) {
            capture_writer_close(writer);
            return NULL;
        }
    }
    return writer;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return hash_integer(hash + 1) ^ value;
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text), 0);
}

static uint32_t define_stack(struct capture_writer *writer, uint64_t choice, uint64_t *content)
{
    char name[32];
    snprintf(name, sizeof name, "function_%u", (unsigned)choice);
    uint32_t file = capture_define_file(writer, &(struct capture_file){.path = "/bin/a.out"});
    struct capture_frame frames[] = {{file, 256 * choice + 5}, {0, 77}};
    capture_define_symbol(writer, &(struct capture_symbol){file, 256 * choice, 100, name});
    capture_define_mapping(writer, &(struct capture_mapping){1, 0, 4096, 65536, 0, file});
    *content = mix(*content, hash_text(name));
    return capture_define_stack(writer, &(struct capture_stack){frames, 2, .end = STACK_WHOLE});
}

static uint32_t define_path(struct capture_writer *writer, uint64_t choice, uint64_t *content)
{
    char path[48];
    int size = snprintf(path, sizeof path, "/usr/include/header_%u.h", (unsigned)choice);
    *content = mix(*content, hash_text(path));
    return capture_define_blob(writer, &(struct capture_blob){path, (uint32_t)size, false});
}

/* Between them, these call for every coding. */
static uint64_t integer_of(const struct plain_event *event, uint32_t field, uint64_t random)
{
    if (field == 0)
        return random % 5;
    if (field == 1)
        return 0x7ffc0000 + random % 24 * (event->probe ? 16 : 0x100001);
    return event->probe ? event->time : event->time >> 27;
}

static void append(struct capture_writer *writer, struct plain_event *event, uint64_t *random)
{
    const struct capture_probe *probe = &probes[event->probe];
    uint32_t pid = 100 + event->cpu + (uint32_t)(synthetic_random(random) % 8 == 0);
    struct capture_thread thread = {.incarnation = pid,
                                    .space = 1,
                                    .pid = pid,
                                    .tid = pid,
                                    .execname = pid % 2 ? "odd" : "even"};
    uint64_t values[MOST_FIELDS];
    event->content = pid;
    for (uint32_t i = 0; i < probe->field_count; i++) {
        uint64_t number = synthetic_random(random);
        if (probe->fields[i].kind == FIELD_STACK) {
            values[i] = define_stack(writer, number % 20, &event->content);
        } else if (probe->fields[i].kind == FIELD_USER_MEMORY) {
            values[i] = define_path(writer, number % 50, &event->content);
        } else {
            values[i] = integer_of(event, i, number);
            event->content = mix(event->content, values[i]);
        }
    }
    capture_stream_append(capture_writer_stream(writer, event->cpu), event->probe, event->time,
                          capture_define_thread(writer, &thread), values);
}

bool synthetic_round(const struct synthetic *plan, struct capture_writer *writer, uint32_t round,
                     struct transcript *expected, struct error *error)
{
    uint64_t random = hash_integer(plan->seed) + round;
    uint64_t start = SYNTHETIC_START + (uint64_t)round * SYNTHETIC_ROUND;
    if (round == LATE_ROUND && !capture_writer_add_probe(writer, &probes[4], error))
        return false;
    if (plan->rounds_per_segment && round % plan->rounds_per_segment == 0)
        capture_writer_end_segment(writer);
    struct plain_event event = {.time = start + 1};
    for (uint32_t i = 0; i < plan->events_per_round; i++) {
        uint64_t number = synthetic_random(&random);
        uint32_t cpu = (uint32_t)(round * 7 + number % plan->busy_cpus) % plan->cpu_count;
        /* Some events share a time, and then CPU and position decide. */
        if (cpu < event.cpu || (number >> 20) % 8 > 0)
            event.time += 1 + (number >> 24) % (SYNTHETIC_ROUND / plan->events_per_round - 1);
        event.cpu = cpu;
        event.probe = (uint32_t)(number >> 8 & 0xfff) % (round < LATE_ROUND ? 4U : 5U);
        append(writer, &event, &random);
        if (expected && !VECTOR_PUSH(&expected->events, event))
            abort();
    }
    if (round == 1)
        capture_writer_add_loss(
            writer,
            &(struct capture_loss){.cause = LOSS_RING_FULL, 0, 42, start, start + SYNTHETIC_ROUND});
    return capture_writer_end_round(writer, start + SYNTHETIC_ROUND, -5, error);
}

void synthetic_write(const struct synthetic *plan, struct buffer *bytes,
                     struct transcript *expected)
{
    struct error error;
    struct capture_writer *writer = synthetic_open(plan, synthetic_sink(bytes), &error);
    bool ok = writer != NULL;
    for (uint32_t round = 0; ok && round < plan->round_count; round++)
        ok = synthetic_round(plan, writer, round, expected, &error);
    if (!ok || !capture_writer_finish(writer, "done", &error)) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    capture_writer_close(writer);
}

static void collect_damage(void *context, const struct capture_damage *damage)
{
    struct transcript *transcript = context;
    if (!VECTOR_PUSH(&transcript->damage,
                     (struct capture_damage){damage->kind, damage->from, damage->until, NULL}))
        abort();
}

struct capture_reader_options transcript_options(struct transcript *transcript)
{
    return (struct capture_reader_options){collect_damage, transcript};
}

static uint64_t resolve(const struct capture_segment *segment, enum capture_field_kind kind,
                        uint64_t value)
{
    if (kind == FIELD_INTEGER || value < FACT_FIRST_ID)
        return value;
    if (kind != FIELD_STACK)
        return hash_text(segment->blobs[value].bytes);
    const struct capture_frame *frame = segment->stacks[value].frames;
    const struct capture_symbol *symbol = capture_find_symbol(segment, frame->file, frame->offset);
    return symbol ? hash_text(symbol->name) : 0;
}

static void add_round(struct transcript *transcript, const struct capture_round *round,
                      struct capture_merge *merge)
{
    transcript->round_count++;
    for (size_t i = 0; i < round->loss_count; i++)
        transcript->lost += round->losses[i].count;
    for (const struct capture_event *event; (event = capture_merge_next(merge));) {
        struct plain_event plain = {event->time, round->segment->threads[event->thread].pid,
                                    event->cpu, event->probe->index};
        for (uint32_t i = 0; i < event->probe->field_count; i++)
            plain.content = mix(plain.content, resolve(round->segment, event->probe->fields[i].kind,
                                                       event->values[i]));
        if (!VECTOR_PUSH(&transcript->events, plain))
            abort();
    }
}

bool transcript_read(struct transcript *transcript, struct capture_reader *reader,
                     const struct capture_selection *selection, struct error *error)
{
    struct capture_merge *merge = capture_merge_open(error);
    const struct capture_round *round;
    bool ok = merge != NULL;
    while (ok && (ok = capture_reader_next(reader, &round, error)) && round) {
        ok = capture_merge_load(merge, round, selection, error);
        if (ok)
            add_round(transcript, round, merge);
        capture_round_release(round);
    }
    capture_merge_close(merge);
    return ok;
}

bool transcript_of_bytes(struct transcript *transcript, const void *bytes, size_t size,
                         struct error *error)
{
    struct capture_reader_options options = transcript_options(transcript);
    struct capture_reader *reader = capture_reader_open_memory(bytes, size, &options, error);
    bool ok = reader && transcript_read(transcript, reader, NULL, error);
    capture_reader_close(reader);
    return ok;
}

void transcript_free(struct transcript *transcript)
{
    VECTOR_FREE(&transcript->events);
    VECTOR_FREE(&transcript->damage);
    *transcript = (struct transcript){0};
}
