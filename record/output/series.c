#include "record/output/series.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/buffer.h"

#define SERIES_PATTERN "[0-9]*[0-9]-[0-9]*T[0-9]*Z.dtr"

static bool open_directory(struct file_series *series, struct error *error)
{
    const char *path = series->settings.path;
    bool is_new = mkdir(path, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return error_system(error, errno, "cannot create the directory %s", path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_new ? O_NOFOLLOW : 0));
    series->directory = fd < 0 ? NULL : fdopendir(fd);
    if (!series->directory) {
        error_begin(error, errno, "cannot use %s as a directory of captures", path);
        if (fd >= 0)
            close(fd);
        return false;
    }
    series->is_new_directory = is_new;
    return faccessat(fd, ".", W_OK, AT_EACCESS) == 0 ||
           error_system(error, errno, "cannot write in %s", path);
}

/* A recorder that may delete files which it did not write must have the directory to itself. */
static bool lock_directory(const struct file_series *series, struct error *error)
{
    const struct series_settings *settings = &series->settings;
    int kind = settings->force || settings->continues ? LOCK_EX : LOCK_SH;
    if (flock(dirfd(series->directory), kind | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    error_begin(error, 0, "another dtrec is still recording to %s", settings->path);
    return error_hint(error, "stop it first, or choose another directory");
}

static bool delete_file(const struct file_series *series, const char *name, struct error *error)
{
    return unlinkat(dirfd(series->directory), name, 0) == 0 ||
           error_system(error, errno, "cannot delete %s/%s", series->settings.path, name);
}

/* An earlier recording's file counts towards --keep, and the numbers go on from its own. */
static bool adopt_file(struct file_series *series, const char *name, struct error *error)
{
    struct stat status;
    if (fstatat(dirfd(series->directory), name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return true;
    series->number = MAX_OF(series->number, (uint64_t)strtoll(name, NULL, 10));
    if (series->settings.keep == 0)
        return true;
    struct series_file file = {.size = (uint64_t)status.st_size};
    if (asprintf(&file.path, "%s/%s", series->settings.path, name) < 0)
        return error_no_memory(error);
    if (!VECTOR_PUSH(&series->files, file)) {
        free(file.path);
        return error_no_memory(error);
    }
    series->size += file.size;
    return true;
}

static bool handle_earlier_file(struct file_series *series, const char *name, struct error *error)
{
    const struct series_settings *settings = &series->settings;
    /* A recorder that is killed while it writes a snapshot leaves the temporary file behind. */
    if (fnmatch(SERIES_PATTERN ".part-??????", name, 0) == 0)
        return !(settings->continues || settings->force) || delete_file(series, name, error);
    if (fnmatch(SERIES_PATTERN, name, 0) != 0)
        return true;
    if (settings->continues)
        return adopt_file(series, name, error);
    if (settings->force)
        return delete_file(series, name, error);
    error_begin(error, 0, "%s already holds a recording", settings->path);
    return error_hint(error, "add --continue to keep it and go on, or --force to delete it");
}

/* Oldest first. versionsort() keeps that order when the numbers outgrow their six digits. */
static bool handle_earlier_files(struct file_series *series, struct error *error)
{
    struct dirent **entries;
    int count = scandirat(dirfd(series->directory), ".", &entries, NULL, versionsort);
    if (count < 0)
        return error_system(error, errno, "cannot read %s", series->settings.path);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && handle_earlier_file(series, entries[i]->d_name, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool series_open(struct file_series *series, struct series_settings settings, struct error *error)
{
    const char *path = settings.path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    *series = (struct file_series){.settings = settings};
    series->is_directory = settings.rotates || (exists && S_ISDIR(status.st_mode)) ||
                           (path[0] && path[strlen(path) - 1] == '/');
    if (series->is_directory)
        return open_directory(series, error) && lock_directory(series, error) &&
               handle_earlier_files(series, error);
    if (settings.continues) {
        error_begin(error, 0, "--continue needs a directory, and %s is not one", path);
        return error_hint(error, "end the name with / to have one made");
    }

    series->is_stream = strcmp(path, "-") == 0 || (exists && !S_ISREG(status.st_mode));
    return true;
}

static void name_in_directory(const struct file_series *series, struct buffer *name)
{
    const char *path = series->settings.path;
    time_t now = time(NULL);
    struct tm parts;
    char stamp[32];
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &parts));
    buffer_printf(name, "%s%s%06" PRIu64 "-%s.dtr", path, path[strlen(path) - 1] == '/' ? "" : "/",
                  series->number, stamp);
}

static void name_beside(const struct file_series *series, struct buffer *name)
{
    const char *path = series->settings.path;
    const char *extension = strrchr(path, '.');
    if (!extension || strcmp(extension, ".dtr") != 0)
        extension = path + strlen(path);
    buffer_add(name, path, (size_t)(extension - path));
    if (series->number > 1)
        buffer_printf(name, "-%" PRIu64, series->number);
    buffer_add_string(name, extension);
}

/* The first name was checked at the start. Of the others, those that are taken are passed over. */
char *series_next_path(struct file_series *series)
{
    if (!VECTOR_RESERVE(&series->files, series->files.count + 1))
        return NULL;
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

void series_add(struct file_series *series, char *path)
{
    /* Without a cap there is no reason to remember the files. */
    if (series->settings.keep == 0 && series->files.count > 0)
        free(series->files.items[--series->files.count].path);
    series->files.items[series->files.count++] = (struct series_file){path, 0};
}

void series_account(struct file_series *series, uint64_t size)
{
    series->files.items[series->files.count - 1].size += size;
    series->size += size;
    while (series->size > series->settings.keep && series->files.count > 1) {
        struct series_file *oldest = &series->files.items[0];
        unlink(oldest->path);
        free(oldest->path);
        series->size -= oldest->size;
        memmove(oldest, oldest + 1, --series->files.count * sizeof *oldest);
    }
}

void series_close(struct file_series *series)
{
    VECTOR_EACH(file, &series->files)
        free(file->path);
    VECTOR_FREE(&series->files);
    if (series->directory)
        closedir(series->directory);
}
