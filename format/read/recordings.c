#include "format/recordings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char partial_magic[8] = {'\x89', 'D', 'T', 'P', '\r', '\n', '\x1a', '\n'};

bool partial_is_at(const char *path)
{
    char start[sizeof partial_magic];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool matches = read(fd, start, sizeof start) == sizeof start &&
                   memcmp(start, partial_magic, sizeof start) == 0;
    close(fd);
    return matches;
}

/* All but capture_set_open() return false when memory runs out. */

static bool add_problem(struct capture_set *set, const char *path, const struct error *error)
{
    struct capture_set_file file = {.path = path,
                                    .problem = arena_string(&set->arena, error->message)};
    return error->system_code != ENOMEM && file.problem && VECTOR_PUSH(&set->files, file);
}

static bool add_file(struct capture_set *set, const char *path)
{
    struct error error;
    struct stat status;
    struct capture_reader *reader = NULL;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        error_begin(&error, 0, "%s is not a regular file", path);
    else if (partial_is_at(path))
        error_begin(&error, 0, "%s is a partial, not a capture", path);
    else
        reader = capture_reader_open(&path, 1, NULL, &error);
    if (!reader) {
        if (!strstr(error.message, path))
            error_add_context(&error, "%s", path);
        return add_problem(set, path, &error);
    }
    const struct capture_info *info = capture_reader_info(reader);
    struct capture_set_file file = {.path = path,
                                    .host = arena_string(&set->arena, info->host),
                                    .start_time = capture_reader_status(reader)->start_time,
                                    .wall_offset = info->wall_offset};
    memcpy(file.recording, info->recording, sizeof file.recording);
    capture_reader_close(reader);
    return file.host && VECTOR_PUSH(&set->files, file);
}

static int is_capture_name(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && dot && strcmp(dot, ".dtr") == 0;
}

static bool add_directory(struct capture_set *set, const char *path)
{
    struct dirent **entries = NULL;
    struct error error;
    int count = scandir(path, &entries, is_capture_name, alphasort);
    if (count < 0)
        error_begin(&error, errno, "cannot open %s", path);
    else
        error_begin(&error, 0, "%s is a directory with no *.dtr files", path);
    bool ok = count > 0 || add_problem(set, path, &error);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        const char *file = arena_printf(&set->arena, "%s%s%s", path, slash, entries[i]->d_name);
        ok = ok && file && add_file(set, file);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static int compare_ids(const struct capture_set_file *one, const struct capture_set_file *other)
{
    return memcmp(one->recording, other->recording, sizeof one->recording);
}

static int compare_files(const void *left, const void *right)
{
    const struct capture_set_file *one = *(const struct capture_set_file *const *)left;
    const struct capture_set_file *other = *(const struct capture_set_file *const *)right;
    int order = compare_ids(one, other);
    return order ? order
                 : (one->start_time > other->start_time) - (one->start_time < other->start_time);
}

static int compare_recordings(const void *left, const void *right)
{
    const struct capture_set_file *one = ((const struct capture_recording *)left)->first;
    const struct capture_set_file *other = ((const struct capture_recording *)right)->first;
    __int128 lag =
        ((__int128)one->start_time + one->wall_offset) - other->start_time - other->wall_offset;
    return lag != 0 ? (lag > 0) - (lag < 0) : compare_ids(one, other);
}

static bool add_recording(struct capture_set *set, const struct capture_set_file *first,
                          const char **paths)
{
    const char *name = first->host[0]
                           ? arena_printf(&set->arena, "%s (%s)", first->path, first->host)
                           : first->path;
    return name && VECTOR_PUSH(&set->recordings, (struct capture_recording){first, name, paths, 0});
}

static bool group(struct capture_set *set)
{
    size_t count = 0, room = set->files.count + 1;
    const struct capture_set_file **files = arena_array(&set->arena, room, sizeof(void *));
    const char **paths = arena_array(&set->arena, room, sizeof *paths);
    if (!files || !paths)
        return false;
    VECTOR_EACH(file, &set->files)
        if (!file->problem)
            files[count++] = file;
    vector_sort(files, count, sizeof(void *), compare_files);
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || compare_ids(files[i - 1], files[i]) != 0) &&
            !add_recording(set, files[i], &paths[i]))
            return false;
        paths[i] = files[i]->path;
        set->recordings.items[set->recordings.count - 1].path_count++;
    }
    VECTOR_SORT(&set->recordings, compare_recordings);
    return true;
}

bool capture_set_open(struct capture_set *set, const char *const *paths, size_t path_count,
                      struct error *error)
{
    *set = (struct capture_set){0};
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        bool is_directory = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        if (!(is_directory ? add_directory(set, paths[i]) : add_file(set, paths[i])))
            return error_no_memory(error);
    }
    return group(set) || error_no_memory(error);
}

void capture_set_close(struct capture_set *set)
{
    VECTOR_FREE(&set->files);
    VECTOR_FREE(&set->recordings);
    arena_free(&set->arena);
}
