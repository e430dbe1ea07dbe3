#include "record/output/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "record/stacks/background.h"

enum {
    CHECK_PERIOD_MS = 100
};

struct disk {
    int fd, quit_fd;
    struct background *thread;
    _Atomic uint64_t left, size;
};

/* Something on the filesystem that the capture goes to, or -1 for a pipe or a device. */
static int open_filesystem(const char *path)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_PATH | O_CLOEXEC);
    char *copy = fd < 0 ? strdup(path) : NULL;
    if (copy)
        fd = open(dirname(copy), O_PATH | O_CLOEXEC);
    free(copy);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))))
        return fd;
    close(fd);
    return -1;
}

static void measure(struct disk *disk)
{
    struct statvfs status;
    if (fstatvfs(disk->fd, &status) != 0)
        return;
    disk->left = (uint64_t)status.f_bavail * status.f_frsize;
    disk->size = (uint64_t)status.f_blocks * status.f_frsize;
}

static void run(void *context)
{
    struct disk *disk = context;
    while (poll(&(struct pollfd){disk->quit_fd, POLLIN, 0}, 1, CHECK_PERIOD_MS) <= 0)
        measure(disk);
}

static void destroy(void *context)
{
    struct disk *disk = context;
    close(disk->fd);
    if (disk->quit_fd >= 0)
        close(disk->quit_fd);
    free(disk);
}

bool disk_open(struct disk **result, const char *path, struct error *error)
{
    *result = NULL;
    int fd = open_filesystem(path);
    if (fd < 0)
        return true;
    struct disk *disk = malloc(sizeof *disk);
    if (!disk) {
        close(fd);
        return error_no_memory(error);
    }
    *disk = (struct disk){fd, .quit_fd = eventfd(0, EFD_CLOEXEC)};
    bool ok = disk->quit_fd >= 0 || error_system(error, errno, "cannot watch the disk");
    measure(disk);
    if (ok && background_start(&disk->thread, run, disk, error))
        *result = disk;
    else
        destroy(disk);
    return *result != NULL;
}

bool disk_space(const struct disk *disk, uint64_t *left, uint64_t *size)
{
    if (!disk)
        return false;
    *size = disk->size;
    *left = disk->left;
    return *size > 0;
}

void disk_close(struct disk *disk)
{
    if (!disk)
        return;
    eventfd_write(disk->quit_fd, 1);
    background_abandon(disk->thread, destroy);
}
