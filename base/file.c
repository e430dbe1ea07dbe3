#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/units.h"

enum {
    READ_STEP = 64 * 1024
};

static bool read_to_end(int fd, size_t limit, struct buffer *contents, struct error *error)
{
    for (size_t total = 0; total <= limit;) {
        char *room = buffer_reserve(contents, READ_STEP);
        if (!room)
            return error_no_memory(error);
        ssize_t got = read(fd, room, READ_STEP);
        if (got == 0)
            return true;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0) {
            int code = errno;
            error_begin(error, 0, "%s", strerror(code));
            error->system_code = code;
            return false;
        }
        contents->size += (size_t)got;
        total += (size_t)got;
    }
    return error_set(error, "it is larger than the limit of %s", units_size_text(limit).text);
}

bool file_read(const char *path, size_t limit, struct buffer *contents, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_system(error, errno, "cannot open %s", path);
    bool ok = read_to_end(fd, limit, contents, error);
    close(fd);
    return ok || error_wrap(error, "cannot read %s", path);
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
    for (const char *at = bytes; size > 0;) {
        ssize_t written = write(fd, at, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written < 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}
