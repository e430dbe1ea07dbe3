/* Writes the samples of a perf.data as a capture. */
#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "base/version.h"
#include "format/lacks.h"
#include "import/perf/order.h"
#include "import/perf/perf.h"
#include "import/perf/probes.h"
#include "import/perf/tasks.h"

/* In a call chain, these say whose the next addresses are. */
static const uint64_t first_marker = (uint64_t)-4095, kernel_marker = (uint64_t)-128,
                      user_marker = (uint64_t)-512;

static const uint64_t round_length = 250 * NS_PER_MS, quiet_round_length = 30 * NS_PER_SECOND;
static const uint64_t longest_span = NS_PER_SECOND * 3600 * 24 * 31;

struct converter {
    struct perf_input *input;
    const struct import_settings *settings;
    struct capture_sink sink;
    struct import_tasks tasks;
    struct import_code code;
    struct arena arena;

    /* From the first sample on. */
    struct capture_writer *writer;
    struct import_probe *probes;
    size_t event_count;
    struct capture_info info;
    uint64_t watermark, now;
    size_t weight;

    uint64_t sample_count, late_count, damaged_count, lost_count, chainless_count;
    uint64_t pending_lost, pending_throttles; /* not yet in the capture */
    struct capture_frame frames[CAPTURE_MAX_FRAMES];
};

/* What `dtanalyze CAPTURE` prints. */
static const char *default_program(const struct converter *converter)
{
    bool has_profile = false, has_other = false;
    for (size_t i = 0; i < converter->event_count; i++) {
        const char *provider = converter->probes[i].probe.provider;
        if (provider)
            *(strcmp(provider, "perf") == 0 ? &has_other : &has_profile) = true;
    }
    if (!has_other)
        return "profile::: { @samples[execname] = count(); }";
    return has_profile ? "profile:::, perf::: { @samples[probename, execname] = count(); }"
                       : "perf::: { @samples[probename, execname] = count(); }";
}

static uint32_t find_lacks(const struct converter *converter)
{
    const struct perf_header *header = &converter->input->header;
    uint32_t lacks = LACKS_THREAD_STATE | (header->wall_offset ? 0 : LACKS_WALL_CLOCK) |
                     (header->host ? 0 : LACKS_HOST);
    for (size_t i = 0; i < converter->event_count; i++)
        if (converter->probes[i].probe.provider &&
            !(header->events.items[i].contents & PERF_HAS_CPU))
            lacks |= LACKS_CPU;
    return lacks;
}

static struct capture_info describe(struct converter *converter, uint64_t start)
{
    const struct perf_header *header = &converter->input->header;
    uint64_t end = header->last_time ? header->last_time : start;
    struct capture_info info = {
        .recorder = arena_printf(&converter->arena, "perf %s" CAPTURE_IMPORT_MARK TOOLKIT_VERSION,
                                 header->version ? header->version : "record"),
        .host = header->host,
        .kernel = header->kernel,
        .architecture = header->architecture,
        .cpu_count = header->cpu_count > 0 && header->cpu_count < CAPTURE_MAX_CPUS
                         ? header->cpu_count
                         : CAPTURE_MAX_CPUS,
        .start_time = start,
        .wall_offset =
            header->wall_offset ? header->wall_offset : (int64_t)(converter->input->modified - end),
        .time_zone = "UTC",
        .lacks = find_lacks(converter),
    };
    /* Two imports of one file are of one lineage. */
    uint64_t words[2] = {hash_integer(start ^ (uint64_t)getpid() << 40) ^ (uint64_t)time(NULL),
                         hash_integer(hash_integer(start) + end)};
    memcpy(info.recording, words, sizeof info.recording);
    return info;
}

static bool start(struct converter *converter, uint64_t time, struct error *error)
{
    const struct perf_header *header = &converter->input->header;
    converter->event_count = header->events.count;
    converter->probes = import_probes(header, &converter->arena, &converter->settings->notes);
    if (!converter->probes)
        return error_no_memory(error);
    struct capture_source source = {'n', "", default_program(converter)};
    converter->watermark = converter->now = time - 1;
    converter->info = describe(converter, converter->watermark);
    struct capture_info info = converter->info;
    info.sources = &source;
    info.source_count = 1;
    converter->writer = capture_writer_open(&info, converter->sink, error);
    bool ok = converter->writer != NULL;
    for (size_t i = 0; ok && i < converter->event_count; i++) {
        struct capture_probe *probe = &converter->probes[i].probe;
        probe->attach_time = info.start_time;
        ok = !probe->provider || capture_writer_add_probe(converter->writer, probe, error);
    }
    return ok;
}

static void add_loss(struct converter *converter, enum capture_loss_cause cause, uint64_t count,
                     uint64_t until)
{
    capture_writer_add_loss(
        converter->writer,
        &(struct capture_loss){
            .cause = cause, CAPTURE_ANY_CPU, count, converter->watermark, until});
}

static bool end_round(struct converter *converter, uint64_t watermark, struct error *error)
{
    if (converter->pending_lost > 0)
        add_loss(converter, LOSS_RING_FULL, converter->pending_lost, watermark);
    if (converter->pending_throttles > 0)
        add_loss(converter, LOSS_THROTTLED, converter->pending_throttles, watermark);
    converter->pending_lost = converter->pending_throttles = converter->weight = 0;
    converter->watermark = converter->now = watermark;
    progress_show(&converter->settings->progress, converter->input->position,
                  converter->input->size);
    return capture_writer_end_round(converter->writer, watermark, converter->info.wall_offset,
                                    error);
}

/* A quiet stretch gets rounds too, since readers distrust a capture with too few for its time. */
static bool move_to(struct converter *converter, uint64_t time, struct error *error)
{
    if (time < converter->now || time == converter->watermark) {
        converter->late_count++;
        time = MAX_OF(converter->now, converter->watermark + 1);
    }
    if (time - converter->info.start_time > longest_span || time > INT64_MAX)
        return error_set(error, "its samples span more than 31 days, so their times are damaged");
    bool is_due = time > converter->now && time - converter->watermark > round_length;
    size_t weight = converter->weight + capture_writer_definition_weight(converter->writer);
    uint64_t edge = MIN_OF(MAX_OF(time - 1, converter->now), converter->now + round_length);
    if ((is_due || weight >= CAPTURE_ROUND_WEIGHT) && !end_round(converter, edge, error))
        return false;
    while (time - converter->watermark > quiet_round_length)
        if (!end_round(converter, converter->watermark + quiet_round_length, error))
            return false;
    converter->now = time;
    return true;
}

static uint64_t define_stack(struct converter *converter, struct import_space space,
                             struct perf_cursor chain, uint64_t marker, uint64_t wanted_marker)
{
    struct capture_stack stack = {.frames = converter->frames};
    while (chain.left > 0) {
        uint64_t address = perf_u64(&chain);
        if (address >= first_marker) {
            marker = address;
        } else if (marker == wanted_marker && stack.depth == CAPTURE_MAX_FRAMES) {
            stack.end = STACK_TOO_DEEP;
        } else if (marker == wanted_marker) {
            converter->frames[stack.depth] = import_code_frame(&converter->code, converter->writer,
                                                               space, address, stack.depth > 0);
            stack.depth++;
        }
    }
    return capture_define_stack(converter->writer, &stack);
}

static uint64_t define_unwound_stack(struct converter *converter, struct import_space space,
                                     const struct perf_record *sample)
{
    uint64_t addresses[CAPTURE_MAX_FRAMES];
    struct capture_stack stack = {.frames = converter->frames};
    stack.end = import_code_unwind(&converter->code, space, sample, addresses, &stack.depth);
    for (uint32_t i = 0; i < stack.depth; i++)
        converter->frames[i] =
            import_code_frame(&converter->code, converter->writer, space, addresses[i], i > 0);
    return capture_define_stack(converter->writer, &stack);
}

static uint64_t define_user_stack(struct converter *converter, const struct import_task *task,
                                  const struct perf_record *sample)
{
    struct import_space space = import_task_space(&converter->tasks, task);
    const struct perf_header *header = &converter->input->header;
    if (import_unwinds(header, &header->events.items[sample->event]))
        return define_unwound_stack(converter, space, sample);
    if (!sample->is_deferred)
        return define_stack(converter, space, sample->chain, 0, user_marker);
    if (sample->has_deferred_chain)
        return define_stack(converter, space, sample->deferred_chain, user_marker, user_marker);
    converter->chainless_count++;
    return FACT_NOT_TAKEN;
}

static uint64_t define_ip(struct converter *converter, struct import_space space,
                          const struct perf_record *sample, uint32_t mode)
{
    if ((sample->flags & PERF_MODE_MASK) != mode)
        return 0;
    import_code_frame(&converter->code, converter->writer, space, sample->ip, false);
    return sample->ip;
}

static uint64_t value_of(struct converter *converter, const struct import_task *task,
                         const struct perf_record *sample, const struct slot *slot)
{
    struct import_space kernel = {CAPTURE_KERNEL_SPACE, &converter->code.kernel};
    switch (slot->kind) {
    case SLOT_KERNEL_IP:
        return define_ip(converter, kernel, sample, PERF_IN_KERNEL);
    case SLOT_USER_IP:
        return define_ip(converter, import_task_space(&converter->tasks, task), sample,
                         PERF_IN_USER);
    case SLOT_PERIOD:
        return sample->period;
    case SLOT_ADDRESS:
        return sample->address;
    case SLOT_STACK:
        return define_stack(converter, kernel, sample->chain, 0, kernel_marker);
    case SLOT_USER_STACK:
        return define_user_stack(converter, task, sample);
    default:
        return import_raw_value(slot, sample->raw, converter->writer);
    }
}

static bool take_sample(struct converter *converter, const struct perf_record *sample,
                        struct error *error)
{
    if (!(converter->input->header.events.items[sample->event].contents & PERF_HAS_TIME)) {
        error_begin(error, 0, "its samples have no times");
        return error_hint(error, "record with perf record -T");
    }
    if (!converter->writer && sample->time > 0 && !start(converter, sample->time, error))
        return false;
    if (sample->event >= converter->event_count || sample->cpu >= converter->info.cpu_count ||
        !converter->probes[sample->event].probe.provider) {
        converter->damaged_count++;
        return true;
    }
    const struct import_probe *probe = &converter->probes[sample->event];
    struct import_task *task = import_task_of(&converter->tasks, sample->pid, sample->tid);
    if (!task)
        return error_no_memory(error);
    if (!move_to(converter, sample->time, error))
        return false;
    uint64_t values[IMPORT_MAX_FIELDS];
    for (uint32_t i = 0; i < probe->probe.field_count; i++)
        values[i] = value_of(converter, task, sample, &probe->slots[i]);
    capture_stream_append(capture_writer_stream(converter->writer, sample->cpu), probe->probe.index,
                          converter->now, import_task_define(task, converter->writer), values);
    converter->weight += 16 + 8 * (size_t)probe->probe.field_count;
    converter->sample_count++;
    return true;
}

static bool take_mapping(struct converter *converter, const struct perf_record *record)
{
    struct perf_cursor body = record->body;
    uint32_t pid = perf_u32(&body);
    struct import_task *task = import_task_of(&converter->tasks, pid, perf_u32(&body));
    if (task)
        import_code_map(&converter->code, &converter->tasks.spaces, pid, record);
    return task != NULL;
}

/* perf ends a file with totals of what it has reported lost already. Those have no time. */
static void take_loss(struct converter *converter, const struct perf_record *record)
{
    struct perf_cursor body = record->body;
    if (record->kind == PERF_LOST)
        perf_take(&body, 8);
    uint64_t count = record->kind == PERF_LOST || record->time > 0 ? perf_u64(&body) : 0;
    converter->pending_lost += count;
    converter->lost_count += count;
}

static bool take_record(void *context, const struct perf_record *record, struct error *error)
{
    struct converter *converter = context;
    bool has_memory = true;
    if (!record)
        converter->damaged_count++;
    else if (record->kind == PERF_SAMPLE && !take_sample(converter, record, error))
        return false;
    else if (record->kind == PERF_MAPPING || record->kind == PERF_FULL_MAPPING)
        has_memory = take_mapping(converter, record);
    else if (record->kind == PERF_COMMAND)
        has_memory = import_tasks_rename(&converter->tasks, record);
    else if (record->kind == PERF_FORK)
        has_memory = import_tasks_fork(&converter->tasks, record);
    else if (record->kind == PERF_LOST || record->kind == PERF_LOST_SAMPLES)
        take_loss(converter, record);
    else if (record->kind == PERF_THROTTLE)
        converter->pending_throttles++;
    return (has_memory && !converter->code.out_of_memory) || error_no_memory(error);
}

static void report_lacks(const struct converter *converter, const struct notes *notes)
{
    bool lacks_user_stacks = false;
    for (size_t i = 0; i < converter->event_count; i++) {
        const struct perf_event *event = &converter->input->header.events.items[i];
        if (!converter->probes[i].probe.provider)
            continue;
        lacks_user_stacks |= (event->contents & PERF_HAS_CHAIN) &&
                             (event->flags & PERF_NO_USER_CHAIN) &&
                             !import_unwinds(&converter->input->header, event);
    }
    if (converter->info.lacks & LACKS_CPU)
        note(notes, "there are no CPU numbers: perf records them with -a or --sample-cpu");
    if (lacks_user_stacks)
        note(notes,
             "there are no user stacks: those of --call-graph lbr are not read, and those of "
             "--call-graph dwarf need elfutils and a processor like the recorded one");
    if (converter->chainless_count > 0)
        note(notes,
             "%" PRIu64 " samples have no user stack: the kernel deferred it, and it never came",
             converter->chainless_count);
    import_code_report(&converter->code, notes);
}

static void report(const struct converter *converter)
{
    const struct notes *notes = &converter->settings->notes;
    report_lacks(converter, notes);
    if (converter->input->is_cut_short)
        note(notes, "the file is cut short; what is whole was imported");
    if (converter->damaged_count > 0)
        note(notes, "%" PRIu64 " damaged records were left out", converter->damaged_count);
    if (converter->late_count > 0)
        note(notes, "%" PRIu64 " samples were out of order, and have a later one's time",
             converter->late_count);
    if (converter->lost_count > 0)
        note(notes, "perf lost %" PRIu64 " records while recording", converter->lost_count);
    note(notes, "imported %" PRIu64 " samples", converter->sample_count);
}

static bool finish(struct converter *converter, struct error *error)
{
    if (converter->sample_count == 0)
        return error_set(error, "it has no samples%s",
                         converter->damaged_count > 0 || converter->input->is_cut_short
                             ? " that can be read"
                             : "");
    if (converter->input->is_cut_short || converter->damaged_count > 0)
        add_loss(converter, LOSS_DAMAGED, 0, converter->now);
    /* The last sample must lie before the end, which belongs to no window. */
    if (!end_round(converter, converter->now + 1, error) ||
        !capture_writer_finish(converter->writer, "the perf.data ended", error))
        return false;
    report(converter);
    return true;
}

static bool convert(void *context, const struct import_settings *settings, struct capture_sink sink,
                    struct error *error)
{
    struct perf_input *input = context;
    struct converter converter = {
        .input = input,
        .settings = settings,
        .sink = sink,
        .code = {.header = &input->header, .root = settings->root, .kallsyms = settings->kallsyms},
    };
    bool ok = perf_each_record(input, take_record, &converter, error) && finish(&converter, error);
    if (converter.writer)
        capture_writer_close(converter.writer);
    import_code_free(&converter.code);
    import_tasks_free(&converter.tasks);
    arena_free(&converter.arena);
    return ok;
}

static void close_input(void *input)
{
    perf_input_close(input);
    free(input);
}

static void *open_input(const struct import_stream *stream, struct error *error)
{
    struct perf_input *input = malloc(sizeof *input);
    if (!input) {
        error_begin_no_memory(error);
        return NULL;
    }
    if (perf_input_open(input, stream, error))
        return input;
    close_input(input);
    return NULL;
}

const struct importer perf_importer = {
    .noun = "a perf.data file",
    .recognizes = perf_input_recognizes,
    .open = open_input,
    .convert = convert,
    .close = close_input,
};
