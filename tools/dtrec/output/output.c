#include "tools/dtrec/output/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/units.h"
#include "tools/cli/console.h"
#include "tools/dtrec/output/live.h"

#define DEFAULT_RING_BYTES (16 * MIB)

struct output {
    struct output_settings settings;
    struct notes notes;
    struct store store; /* zeroed without -o */
    struct live *live;  /* NULL if the program need not run */
    bool has_snapshots; /* the program may call snapshot() */
    bool is_between_rounds;
    bool is_signalled;
    const char *stop_reason;
    uint64_t size;
    struct census_walker *census;
    int claim_fd;
};

/* What the store writes between rounds ends one of its files, not the recording. */
static bool write_bytes(void *context, const void *bytes, size_t size, struct error *error)
{
    struct output *output = context;
    const struct capture_sink *sink = &output->store.sink;
    if (sink->write && !sink->write(sink->context, bytes, size, error))
        return false;
    output->size += size;
    return !output->live || output->is_between_rounds ||
           live_write(output->live, bytes, size, error);
}

struct capture_sink output_sink(struct output *output)
{
    return (struct capture_sink){write_bytes, output};
}

bool output_end_round(void *context, struct capture_writer *writer, uint64_t watermark,
                      struct error *error)
{
    struct output *output = context;
    struct store_round round = {writer, watermark, output->is_signalled, .examined = watermark,
                                .census = output->census};
    output->is_signalled = false;
    if (output->live) {
        live_end_round(output->live, writer);
        if (output->has_snapshots)
            round.examined = live_progress(output->live);
    }
    output->is_between_rounds = true;
    bool ok = !output->store.end_round ||
              output->store.end_round(output->store.sink.context, &round, error);
    output->is_between_rounds = false;
    if (round.stop_reason)
        output->stop_reason = round.stop_reason;
    return ok;
}

static bool write_live(void *live, const void *bytes, size_t size, struct error *error)
{
    return live_write(live, bytes, size, error);
}

bool output_finish(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error)
{
    struct output *output = context;
    if (!output->store.finish)
        return capture_writer_finish(writer, reason, error);
    /* A flight recorder ends only its copy, so nothing of that reaches the sink. */
    if (output->live && extent_is_set(output->settings.last) &&
        !capture_writer_finish_copy(writer, (struct capture_sink){write_live, output->live}, reason,
                                    error))
        return false;
    return output->store.finish(output->store.sink.context, writer, reason, error);
}

const char *output_stop_reason(const struct output *output)
{
    return output->stop_reason || !output->live ? output->stop_reason
                                                : live_stop_reason(output->live);
}

uint64_t output_size(const struct output *output)
{
    return output->size;
}

void output_use_census(struct output *output, struct census_walker *census)
{
    output->census = census;
}

void output_signal(struct output *output)
{
    output->is_signalled = true;
}

static void apply_buffer_policy(struct output_settings *settings, const struct d_options *options)
{
    if (options->values[D_OPTION_BUFPOLICY] == D_BUFFER_RING && !extent_is_set(settings->last) &&
        !extent_is_set(settings->rotate))
        settings->last.bytes = options->is_set[D_OPTION_BUFSIZE]
                                   ? (uint64_t)MAX_OF(options->values[D_OPTION_BUFSIZE], 1)
                                   : DEFAULT_RING_BYTES;
}

/*
 * A flight recorder makes its file only at a snapshot, so there may be no file to lock. Instead,
 * each recorder locks the byte of the directory that its file's name hashes to.
 */
static bool claim_name(struct output *output, struct error *error)
{
    const char *path = output->settings.path, *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    struct stat status;
    if (!*name || strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return true;
    char *copy = strdup(path);
    if (!copy)
        return error_no_memory(error);
    output->claim_fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(copy);
    off_t place = (off_t)(hash_bytes(name, strlen(name), 0) >> 2);
    struct flock mine = {.l_type = F_RDLCK, .l_start = place, .l_len = 1};
    struct flock other = {.l_type = F_WRLCK, .l_start = place, .l_len = 1};
    if (fcntl(output->claim_fd, F_OFD_SETLK, &mine) != 0 ||
        fcntl(output->claim_fd, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
        return true;
    error_begin(error, 0, "another dtrec is still recording to %s", path);
    return error_hint(error, "stop it first, or choose another name");
}

static bool open_store(struct output *output, const struct d_program *program, struct error *error)
{
    const struct output_settings *settings = &output->settings;
    uint32_t variable_count =
        program->variable_counts[D_THREAD] + program->variable_counts[D_GLOBAL];
    if (!settings->path)
        return true;
    if (!claim_name(output, error))
        return false;
    if (extent_is_set(settings->last))
        return flight_store_open(&output->store, settings, variable_count > 0, &output->notes,
                                 error);
    if (extent_is_set(settings->rotate))
        return rotating_store_open(&output->store, settings, error);
    return file_store_open(&output->store, settings, error);
}

static bool open_parts(struct output *output, const struct d_program *program, struct error *error)
{
    apply_buffer_policy(&output->settings, &program->options);
    struct live_setup setup = {
        .program = program, .settings = &output->settings, .notes = output->notes};
    if ((output->settings.live &&
         !cli_console_permit(program, false, &output->notes, &setup.hooks, error)) ||
        !open_store(output, program, error))
        return false;
    setup.store = output->store;
    output->has_snapshots = analyze_find_action(program, D_ACTION_SNAPSHOT) != NULL;
    return !live_is_needed(&setup) || (output->live = live_open(&setup, error)) != NULL;
}

struct output *output_open(const struct output_settings *settings, const struct d_program *program,
                           struct notes notes, struct error *error)
{
    struct output *output = calloc(1, sizeof *output);
    if (!output) {
        error_begin_no_memory(error);
        return NULL;
    }
    output->settings = *settings;
    output->notes = notes;
    output->claim_fd = -1;
    if (open_parts(output, program, error))
        return output;
    output_close(output, NULL, error);
    return NULL;
}

bool output_close(struct output *output, int *status, struct error *error)
{
    if (!output)
        return true;
    bool ok = !output->live || live_close(output->live, status, error);
    if (output->store.close)
        output->store.close(output->store.sink.context);
    if (output->claim_fd >= 0)
        close(output->claim_fd);
    free(output);
    return ok;
}
