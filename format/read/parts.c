/* The files of a capture. Only one is open at a time, however many a rotated set has. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/read/state.h"

static bool add_part(struct capture_reader *reader, const char *path, struct error *error)
{
    return (path && VECTOR_PUSH(&reader->parts, (struct part){.path = path})) ||
           error_no_memory(error);
}

static bool is_capture_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    return name[0] != '.' && dot && strcmp(dot, ".dtr") == 0;
}

static bool add_directory(struct capture_reader *reader, const char *path, struct error *error)
{
    DIR *directory = opendir(path);
    if (!directory)
        return error_system(error, errno, "cannot open %s", path);
    size_t before = reader->parts.count;
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(directory));) {
        struct stat status;
        if (is_capture_name(entry->d_name) &&
            fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            ok = add_part(
                reader, arena_printf(&reader->arena, "%s%s%s", path, slash, entry->d_name), error);
    }
    closedir(directory);
    if (ok && reader->parts.count == before)
        return error_set(error, "%s is a directory with no *.dtr files", path);
    return ok;
}

bool parts_add(struct capture_reader *reader, const char *path, struct error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return error_set(error, "standard input cannot be read together with other captures");
    if (stat(path, &status) != 0)
        return error_system(error, errno, "cannot open %s", path);
    if (S_ISDIR(status.st_mode))
        return add_directory(reader, path, error);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file, so it must be read alone", path);
    return add_part(reader, arena_string(&reader->arena, path), error);
}

bool parts_enter(struct capture_reader *reader, size_t index, struct error *error)
{
    struct part *part = &reader->parts.items[index];
    struct input *input = &reader->input;
    if (!part->path) {
        input->position = 0;
        return true;
    }
    parts_leave(reader);
    int fd = open(part->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_system(error, errno, "cannot open %s", part->path);
    reader->owns_fd = true;
    input_open_fd(input, fd, part->path);
    input->is_seekable = true;
    if (reader->status.is_seekable) {
        /* A file that is still being written is read as it was when first seen. */
        input->size = MIN_OF(input->size, part->size);
        input->marker = reader->marker;
        input->has_marker = true;
    }
    return true;
}

void parts_leave(struct capture_reader *reader)
{
    if (reader->owns_fd)
        close(reader->input.fd);
    reader->owns_fd = false;
    buffer_free(&reader->input.window);
}
