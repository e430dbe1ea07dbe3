/* The stores that write each round as it comes. */
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "tools/dtrec/output/store.h"

struct files {
    struct cli_output output;
    struct file_series series;
    struct size_or_time limit;
    uint64_t size, start_time; /* of the file in hand */
};

static bool write_file(void *context, const void *bytes, size_t size, struct error *error)
{
    const struct cli_output *output = &((const struct files *)context)->output;
    if (file_write_all(output->fd, bytes, size))
        return true;
    return error_system(error, errno, "cannot write the capture to %s",
                        strcmp(output->path, "-") == 0 ? "standard output" : output->path);
}

static bool finish(void *context, struct capture_writer *writer, const char *reason,
                   struct error *error)
{
    struct files *files = context;
    return capture_writer_finish(writer, reason, error) && cli_output_commit(&files->output, error);
}

static void close_files(void *context)
{
    struct files *files = context;
    cli_output_close(&files->output);
    series_close(&files->series);
    free(files);
}

bool file_store_open(struct store *store, const struct output_settings *settings,
                     struct error *error)
{
    if (settings->continues)
        return error_set(error, "--continue needs --rotate or --last");
    struct files *files = calloc(1, sizeof *files);
    if (!files)
        return error_no_memory(error);
    *store = (struct store){.sink = {write_file, files}, .finish = finish, .close = close_files};
    return cli_output_open(&files->output, settings->path, settings->force ? CLI_OUTPUT_FORCE : 0,
                           error);
}

static unsigned force_flag(const struct file_series *series)
{
    return series->settings.force ? CLI_OUTPUT_FORCE : 0;
}

bool store_open_series(struct file_series *series, const struct output_settings *settings,
                       struct error *error)
{
    struct series_settings wanted = {settings->path, settings->keep,
                                     .rotates = extent_is_set(settings->rotate),
                                     .continues = settings->continues, .force = settings->force};
    if (!series_open(series, wanted, error))
        return false;
    if (series->is_new_directory)
        cli_give_to_invoker(dirfd(series->directory));
    /* Whoever reads a FIFO would take a trial for the end. */
    struct stat status;
    if (series->is_directory || (stat(settings->path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return true;
    struct cli_output trial;
    if (!cli_output_open(&trial, settings->path, CLI_OUTPUT_ATOMIC | force_flag(series), error))
        return false;
    cli_output_close(&trial);
    return true;
}

bool store_open_next(struct file_series *series, unsigned flags, struct cli_output *output,
                     struct error *error)
{
    char *path = series_next_path(series);
    if (!path)
        return error_no_memory(error);
    if (!cli_output_open(output, path, flags | force_flag(series), error)) {
        free(path);
        return false;
    }
    series_add(series, path);
    return true;
}

static bool write_rotating(void *context, const void *bytes, size_t size, struct error *error)
{
    struct files *files = context;
    if (!files->output.open && !store_open_next(&files->series, 0, &files->output, error))
        return false;
    series_account(&files->series, size);
    files->size += size;
    return write_file(files, bytes, size, error);
}

/* A file that is done is not synced: the rings would fill meanwhile. */
static bool rotate_if_due(void *context, struct store_round *round, struct error *error)
{
    struct files *files = context;
    if (files->start_time == 0)
        files->start_time = round->watermark;
    uint64_t age = round->watermark - files->start_time;
    if (!round->is_signalled && files->size < files->limit.bytes && age < files->limit.nanoseconds)
        return true;
    if (!capture_writer_finish(round->writer, "the recording goes on in the next file", error))
        return false;
    cli_output_close(&files->output);
    census_request(round->census, CENSUS_ROTATION);
    files->size = 0;
    files->start_time = round->watermark;
    return true;
}

bool rotating_store_open(struct store *store, const struct output_settings *settings,
                         struct error *error)
{
    struct files *files = calloc(1, sizeof *files);
    if (!files)
        return error_no_memory(error);
    *store = (struct store){.sink = {write_rotating, files},
                            .end_round = rotate_if_due,
                            .finish = finish,
                            .close = close_files};
    /* Under a cap, deleting one file must leave something. */
    uint64_t most_bytes = settings->keep ? settings->keep / 2 : UINT64_MAX;
    struct size_or_time asked = settings->rotate;
    files->limit =
        (struct size_or_time){asked.nanoseconds ? asked.nanoseconds : UINT64_MAX,
                              asked.bytes ? MIN_OF(asked.bytes, most_bytes) : most_bytes};
    return store_open_series(&files->series, settings, error);
}
