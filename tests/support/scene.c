#include "tests/support/scene.h"

#include <stdio.h>
#include <stdlib.h>

#include "analyze/print/printer.h"
#include "dlang/compile.h"

#define INTEGER(text)                         \
    {                                         \
        .name = (text), .kind = FIELD_INTEGER \
    }
#define MEMORY(kind_, flags_, address)                                                    \
    {                                                                                     \
        .name = "memory", .kind = (kind_), .flags = (flags_), .address_field = (address), \
        .limit = 4096                                                                     \
    }
#define PROBE(number, provider_, function_, name_, count, list)                            \
    {                                                                                      \
        .id = (number), .provider = (provider_), .function = (function_), .name = (name_), \
        .arguments = arguments, .argument_count = (count), .fields = (list),               \
        .field_count = COUNT_OF(list)                                                      \
    }

static const struct capture_argument arguments[] = {{"long", 0}, {"long", 1}, {"long", 2}};
static const struct capture_field open_entry[] = {
    INTEGER("arg0"),
    INTEGER("arg1"),
    MEMORY(FIELD_USER_MEMORY, FIELD_IS_TEXT | FIELD_IS_PATH, 1),
};
static const struct capture_field open_return[] = {INTEGER("arg0"), INTEGER("errno")};
static const struct capture_field write_entry[] = {
    INTEGER("arg0"),   INTEGER("arg1"),
    INTEGER("arg2"),   MEMORY(FIELD_USER_MEMORY, 0, 1),
    INTEGER("fds[0]"), {.name = "fds[0].fi_pathname", .kind = FIELD_STRING},
};
static const struct capture_field profile[] = {
    INTEGER("arg0"),
    INTEGER("arg1"),
    {.name = "ustack", .kind = FIELD_STACK, .limit = 100},
};
static const struct capture_field kernel[] = {INTEGER("arg0"), MEMORY(FIELD_KERNEL_MEMORY, 0, 0)};

static const struct capture_probe probes[] = {
    [SCENE_OPEN_ENTRY] = PROBE(10, "syscall", "openat", "entry", 2, open_entry),
    [SCENE_OPEN_RETURN] = PROBE(11, "syscall", "openat", "return", 1, open_return),
    [SCENE_WRITE_ENTRY] = PROBE(12, "syscall", "write", "entry", 3, write_entry),
    [SCENE_PROFILE] = PROBE(13, "profile", "", "profile-99", 2, profile),
    [SCENE_KERNEL] = PROBE(14, "fbt", "work", "entry", 1, kernel),
    [SCENE_SAMPLE] = PROBE(15, "dtrace", "", "sample", 0, kernel),
};

enum {
    START_TIME = 1000000,
    STEP = 1000,
};

static void require(bool succeeded, const struct error *error)
{
    if (!succeeded) {
        (void)fprintf(stderr, "scene: %s\n", error->message);
        abort();
    }
}

static bool append(void *context, const void *bytes, size_t size, struct error *error)
{
    struct buffer *buffer = context;
    buffer_add(buffer, bytes, size);
    return !buffer->failed || error_no_memory(error);
}

void scene_open(struct scene *scene)
{
    struct error error;
    const struct capture_info info = {.cpu_count = 2, .start_time = START_TIME};
    *scene = (struct scene){.time = START_TIME};
    scene->writer = capture_writer_open(&info, (struct capture_sink){append, &scene->file}, &error);
    require(scene->writer != NULL, &error);
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        require(capture_writer_add_probe(scene->writer, &probes[i], &error), &error);
    scene_become(scene, 1, 100, "app");
}

void scene_become(struct scene *scene, uint64_t incarnation, uint32_t pid, const char *execname)
{
    static const uint32_t ancestors[] = {50, 7, 1};
    const struct capture_thread thread = {
        .incarnation = incarnation,
        .space = 1,
        .pid = pid,
        .tid = pid,
        .ppid = ancestors[0],
        .execname = execname,
        .cwd = "/home",
        .ancestors = ancestors,
        .ancestor_count = COUNT_OF(ancestors),
    };
    scene->thread = capture_define_thread(scene->writer, &thread);
}

uint64_t scene_bytes(struct scene *scene, const void *bytes, uint32_t size, bool truncated)
{
    return capture_define_blob(scene->writer, &(struct capture_blob){bytes, size, truncated});
}

uint64_t scene_text(struct scene *scene, const char *text)
{
    return scene_bytes(scene, text, (uint32_t)strlen(text), false);
}

void scene_add(struct scene *scene, enum scene_probe probe, const uint64_t *values)
{
    scene->time += STEP;
    capture_stream_append(capture_writer_stream(scene->writer, scene->cpu), probe, scene->time,
                          scene->thread, values);
}

static void end_round(struct scene *scene)
{
    struct error error;
    scene->time += STEP;
    require(capture_writer_end_round(scene->writer, scene->time, 0, &error), &error);
}

void scene_lose_events(struct scene *scene)
{
    end_round(scene);
    const struct capture_loss loss = {
        .cause = LOSS_RING_FULL, scene->cpu, 1, scene->time + 1, scene->time + 2};
    capture_writer_add_loss(scene->writer, &loss);
}

void scene_next_segment(struct scene *scene)
{
    end_round(scene);
    capture_writer_end_segment(scene->writer);
}

void scene_finish(struct scene *scene)
{
    struct error error;
    end_round(scene);
    require(capture_writer_finish(scene->writer, "done", &error), &error);
}

void scene_close(struct scene *scene)
{
    capture_writer_close(scene->writer);
    buffer_free(&scene->file);
}

/* Everything that one showing opens. */
struct theatre {
    struct showing *showing;
    struct d_program *program;
    struct d_options options;
    struct notes notes;
    struct capture_reader *reader;
    struct capture_merge *merge;
    struct engine_setup setup;
    struct engine *engine;
    struct capture_need needs[COUNT_OF(probes)];
    uint64_t time;
};

static bool take_output(void *context, const void *bytes, size_t size, struct error *error)
{
    struct showing *showing = context;
    if (showing->most_output > 0 && showing->output.size + size > showing->most_output)
        return error_set(error, "too much output");
    return append(&showing->output, bytes, size, error);
}

static void take_note(void *context, const char *text)
{
    buffer_printf(context, "%s\n", text);
}

static bool take_command(void *context, const char *command, struct error *error)
{
    (void)error;
    take_note(context, command);
    return true;
}

static bool compile(struct theatre *theatre, const char *text)
{
    struct showing *showing = theatre->showing;
    const char *options[] = {"destructive", showing->option ? showing->option : "quiet"};
    const struct d_source source = {
        .flag = 'n', .name = "", .text = text, .size = showing->program_size};
    const struct d_request request = {
        .sources = &source,
        .source_count = 1,
        .options = {options, COUNT_OF(options)},
        .is_untrusted = true,
    };
    theatre->program = d_compile(&request, &showing->error);
    return theatre->program != NULL;
}

static bool open_engine(struct theatre *theatre, const struct scene *scene)
{
    struct showing *showing = theatre->showing;
    struct error *error = &showing->error;
    theatre->reader = capture_reader_open_memory(scene->file.data, scene->file.size, NULL, error);
    theatre->merge = capture_merge_open(error);
    struct names *names = names_open(error);
    require(theatre->reader && theatre->merge && names, error);
    theatre->options = theatre->program->options;
    theatre->notes = (struct notes){take_note, &showing->notes};
    const struct printer_setup printing = {
        .sink = {take_output, showing, false},
        .names = names,
        .options = &theatre->options,
    };
    theatre->setup = (struct engine_setup){
        .program = theatre->program,
        .info = capture_reader_info(theatre->reader),
        .names = names,
        .aggregates = aggregates_open(theatre->program, names, error),
        .printer = printer_open(&printing, error),
        .options = &theatre->options,
        .first_tick_id = 100,
        .notes = &theatre->notes,
        .hooks = {.run_command = take_command, .context = &showing->commands},
    };
    if (theatre->setup.aggregates && theatre->setup.printer)
        theatre->engine = engine_open(&theatre->setup, error);
    return theatre->engine != NULL;
}

/* Only what the engine says that it needs is decoded. */
static bool play_round(struct theatre *theatre, const struct capture_round *round)
{
    struct error *error = &theatre->showing->error;
    const struct capture_selection selection = {theatre->needs, COUNT_OF(probes)};
    require(capture_merge_load(theatre->merge, round, &selection, error), error);
    if (!engine_enter_round(theatre->engine, round, error))
        return false;
    for (size_t i = 0; i < round->loss_count; i++)
        engine_note_loss(theatre->engine, &round->losses[i]);
    for (const struct capture_event *event; (event = capture_merge_next(theatre->merge));) {
        engine_mute(theatre->engine, event->time < theatre->showing->muted_until);
        engine_fire(theatre->engine, event);
    }
    theatre->time = round->watermark;
    return engine_enter_round(theatre->engine, NULL, error);
}

static bool play(struct theatre *theatre)
{
    struct engine *engine = theatre->engine;
    struct error *error = &theatre->showing->error;
    bool ok = true;
    for (uint32_t i = 0; ok && i < COUNT_OF(probes); i++)
        ok = engine_bind(engine, capture_reader_probe(theatre->reader, i), &theatre->needs[i],
                         error);
    engine_begin(engine, START_TIME);
    const struct capture_round *round;
    while (ok && capture_reader_next(theatre->reader, &round, error) && round) {
        ok = play_round(theatre, round);
        capture_round_release(round);
    }
    for (size_t i = 0; i < theatre->showing->tick_count; i++)
        for (size_t tick = 0; tick < engine_tick_count(engine); tick++)
            engine_fire_tick(engine, tick, theatre->time += STEP);
    return ok && engine_end(engine, theatre->time, error) &&
           printer_finish(theatre->setup.printer, theatre->setup.aggregates, error);
}

static void add_up(const struct theatre *theatre)
{
    struct showing *showing = theatre->showing;
    engine_has_exited(theatre->engine, &showing->exit_status);
    for (size_t i = 0; i < theatre->program->clause_count; i++) {
        const struct engine_counts *counts = engine_clause_counts(theatre->engine, i);
        showing->counts.faults += counts->faults;
        showing->counts.drops += counts->drops;
        showing->counts.skips += counts->skips;
        showing->counts.truncations += counts->truncations;
        showing->counts.cut_stacks += counts->cut_stacks;
        showing->counts.stale_reads += counts->stale_reads;
        if (counts->missing_fact)
            (void)snprintf(showing->missing, sizeof(showing->missing), "%s", counts->missing_fact);
    }
}

bool scene_show(const struct scene *scene, const char *program, struct showing *showing)
{
    struct theatre theatre = {.showing = showing};
    if (!compile(&theatre, program))
        return false;
    bool ok = open_engine(&theatre, scene) && play(&theatre);
    if (ok)
        add_up(&theatre);
    engine_close(theatre.engine);
    printer_close(theatre.setup.printer);
    aggregates_close(theatre.setup.aggregates);
    names_close(theatre.setup.names);
    capture_merge_close(theatre.merge);
    capture_reader_close(theatre.reader);
    d_program_free(theatre.program);
    return ok;
}

void showing_free(struct showing *showing)
{
    buffer_free(&showing->output);
    buffer_free(&showing->notes);
    buffer_free(&showing->commands);
}
