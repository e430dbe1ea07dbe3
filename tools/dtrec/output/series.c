#include "tools/dtrec/output/series.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static const char series_pattern[] = "[0-9]*[0-9]-[0-9]*T[0-9]*Z.dtr";

/* Captures of two recordings in one directory could not be read as one. */
static bool clear_directory(DIR *directory, const struct output_settings *settings,
                            struct error *error)
{
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (fnmatch(series_pattern, entry->d_name, 0) != 0)
            continue;
        if (!settings->force) {
            error_begin(error, 0, "%s already holds a recording", settings->path);
            return error_hint(error, "choose another directory, or add --force to delete it");
        }
        if (unlinkat(dirfd(directory), entry->d_name, 0) != 0)
            return error_system(error, errno, "cannot delete %s/%s", settings->path, entry->d_name);
    }
    return true;
}

static bool prepare_directory(const struct output_settings *settings, struct error *error)
{
    const char *path = settings->path;
    bool is_new = mkdir(path, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return error_system(error, errno, "cannot create the directory %s", path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0));
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        error_begin(error, errno, "cannot use %s as a directory of captures", path);
        if (fd >= 0)
            close(fd);
        return false;
    }
    if (is_new)
        cli_give_to_invoker(fd);
    bool ok = (faccessat(fd, ".", W_OK, AT_EACCESS) == 0 ||
               error_system(error, errno, "cannot write in %s", path)) &&
              clear_directory(directory, settings, error);
    closedir(directory);
    return ok;
}

static unsigned force_flag(const struct series *series)
{
    return series->settings->force ? CLI_OUTPUT_FORCE : 0;
}

bool series_open(struct series *series, const struct output_settings *settings, struct error *error)
{
    const char *path = settings->path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *series = (struct series){.settings = settings};
    series->is_directory = extent_is_set(settings->rotate) || (exists && S_ISDIR(status.st_mode)) ||
                           (path[0] && path[strlen(path) - 1] == '/');
    if (series->is_directory)
        return prepare_directory(settings, error);

    series->is_stream = strcmp(path, "-") == 0 || (exists && !S_ISREG(status.st_mode));
    if (exists && S_ISFIFO(status.st_mode))
        return true; /* whoever reads it would take a trial for the end */
    struct cli_output trial;
    if (!cli_output_open(&trial, path, CLI_OUTPUT_ATOMIC | force_flag(series), error))
        return false;
    cli_output_close(&trial);
    return true;
}

static void name_in_directory(const struct series *series, struct buffer *name)
{
    const char *path = series->settings->path;
    time_t now = time(NULL);
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    buffer_printf(name, "%s%s%06" PRIu64 "-%s.dtr", path, path[strlen(path) - 1] == '/' ? "" : "/",
                  series->number, stamp);
}

static void name_beside(const struct series *series, struct buffer *name)
{
    const char *path = series->settings->path;
    const char *extension = strrchr(path, '.');
    if (!extension || strcmp(extension, ".dtr") != 0)
        extension = path + strlen(path);
    buffer_add(name, path, (size_t)(extension - path));
    if (series->number > 1)
        buffer_printf(name, "-%" PRIu64, series->number);
    buffer_add_string(name, extension);
}

/* The first name was checked at the start. Of the others, those that are taken are passed over. */
static char *next_name(struct series *series)
{
    struct buffer name = {0};
    struct stat status;
    do {
        series->number++;
        name.size = 0;
        (series->is_directory ? name_in_directory : name_beside)(series, &name);
    } while (series->number > 1 && lstat(buffer_text(&name), &status) == 0 && !name.failed);
    char *path = name.failed ? NULL : strdup(buffer_text(&name));
    buffer_free(&name);
    return path;
}

bool series_next(struct series *series, unsigned flags, struct cli_output *output,
                 struct error *error)
{
    char *path = next_name(series);
    bool ok = path && VECTOR_RESERVE(&series->files, series->files.count + 1)
                  ? cli_output_open(output, path, flags | force_flag(series), error)
                  : error_no_memory(error);
    if (!ok) {
        free(path);
        return false;
    }
    /* Without a cap there is no reason to remember the files. */
    if (series->settings->keep == 0 && series->files.count > 0)
        free(series->files.items[--series->files.count].path);
    series->files.items[series->files.count++] = (struct series_file){path, 0};
    return true;
}

void series_account(struct series *series, uint64_t size)
{
    series->files.items[series->files.count - 1].size += size;
    series->size += size;
    while (series->size > series->settings->keep && series->files.count > 1) {
        struct series_file *oldest = &series->files.items[0];
        unlink(oldest->path);
        free(oldest->path);
        series->size -= oldest->size;
        memmove(oldest, oldest + 1, --series->files.count * sizeof *oldest);
    }
}

void series_close(struct series *series)
{
    VECTOR_EACH(file, &series->files)
        free(file->path);
    VECTOR_FREE(&series->files);
}
