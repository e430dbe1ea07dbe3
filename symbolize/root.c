#include "symbolize/root.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* openat2(2), for which C libraries have no wrapper and some no header. */
enum {
    OPENAT2 = 437,
    RESOLVE_INSIDE_ROOT = 0x10,
};

struct open_request {
    uint64_t flags, mode, resolve;
};

static int find(int root, const char *path, int flags)
{
    flags |= O_PATH | O_CLOEXEC;
    if (root == OWN_ROOT)
        return open(path, flags);
    struct open_request request = {.flags = (uint64_t)flags, .resolve = RESOLVE_INSIDE_ROOT};
    return (int)syscall(OPENAT2, root, path, &request, sizeof request);
}

int root_open_directory(int root, const char *path)
{
    return find(root, path, O_DIRECTORY);
}

/* Going through /proc opens the very file that was examined, whatever its name means by now. */
static int reopen(int found, int root, const char *path)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", found);
    int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 && errno == ENOENT && root == OWN_ROOT)
        fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd;
}

int root_open_file(int root, const char *path)
{
    int found = find(root, path, 0);
    if (found < 0)
        return -1;
    struct stat status;
    int fd = -1, code = EINVAL;
    if (fstat(found, &status) == 0 && S_ISREG(status.st_mode)) {
        fd = reopen(found, root, path);
        code = errno;
    }
    close(found);
    errno = code;
    return fd;
}
