#include "tools/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/options.h"

enum {
    PRIVATE_MODE = 0600
};

static bool id_from_environment(const char *name, uint64_t *id)
{
    const char *text = getenv(name);
    struct error ignored;
    return text && cli_take_number(id, text, &ignored) && *id < UINT32_MAX;
}

void cli_give_to_invoker(int fd)
{
    uint64_t user, group;
    if (geteuid() != 0 || !id_from_environment("SUDO_UID", &user))
        return;
    if (!id_from_environment("SUDO_GID", &group))
        group = (gid_t)-1;
    /* A file system without owners refuses; the file is private all the same. */
    if (fchown(fd, (uid_t)user, (gid_t)group) != 0)
        return;
}

bool cli_same_file(const char *path, const char *other)
{
    struct stat a, b;
    return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool refuse_to_replace(const char *path, struct error *error)
{
    error_begin(error, 0, "%s already exists", path);
    error->system_code = EEXIST;
    return error_hint(error, "choose another name, or add --force to replace it");
}

/*
 * Whoever writes a file holds a lock on it, so that --force can tell. Where the file system has no
 * locks, it cannot.
 */
static bool check_not_being_written(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return true;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    if (!is_locked)
        return true;
    error_begin(error, 0, "another program is still writing %s", path);
    return error_hint(error, "stop it first, or choose another name");
}

static bool adopt(struct cli_output *output, int fd, struct error *error)
{
    if (fd < 0)
        return error_system(error, errno, "cannot write %s", output->path);
    output->fd = fd;
    output->open = true;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        flock(fd, LOCK_EX | LOCK_NB);
    if (output->created)
        cli_give_to_invoker(fd);
    if (!isatty(fd))
        return true;
    cli_output_close(output);
    error_begin(error, 0, "a capture is not text, and will not be written to a terminal");
    return error_hint(error, "name a file with -o, or pipe it: ... -o - | dtanalyze -");
}

static bool create_temporary(struct cli_output *output, struct error *error)
{
    char *name;
    if (asprintf(&name, "%s.part-XXXXXX", output->path) < 0)
        return error_no_memory(error);
    output->created = true;
    if (!adopt(output, mkostemp(name, O_CLOEXEC), error)) {
        free(name);
        return false;
    }
    output->temporary = name;
    return true;
}

/* A new inode, so that nobody who had the old file open can read along. */
static bool create(struct cli_output *output, bool replace, struct error *error)
{
    if (replace && unlink(output->path) != 0)
        return error_system(error, errno, "cannot replace %s", output->path);
    int fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
    if (fd < 0 && errno == EEXIST)
        return refuse_to_replace(output->path, error);
    output->created = true;
    return adopt(output, fd, error);
}

/* Not ours to remove or give away: a device, a pipe, or what a link like /dev/stdout names. */
static bool open_in_place(struct cli_output *output, bool regular, struct error *error)
{
    int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (regular ? O_TRUNC : 0);
    if (!adopt(output, open(output->path, flags), error))
        return false;
    if (regular)
        (void)fchmod(output->fd, PRIVATE_MODE);
    return true;
}

bool cli_output_open(struct cli_output *output, const char *path, unsigned flags,
                     struct error *error)
{
    *output = (struct cli_output){.fd = -1, .path = path, .flags = flags};
    if (strcmp(path, "-") == 0)
        return adopt(output, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), error);

    struct stat target, name;
    bool exists = stat(path, &target) == 0;
    bool regular = exists && S_ISREG(target.st_mode);
    if (regular && !check_not_being_written(path, error))
        return false;
    if (regular && target.st_size > 0 && !(flags & CLI_OUTPUT_FORCE))
        return refuse_to_replace(path, error);
    if (exists && (lstat(path, &name) != 0 || !S_ISREG(name.st_mode)))
        return open_in_place(output, regular, error);
    if (exists)
        output->flags |= CLI_OUTPUT_FORCE;
    return flags & CLI_OUTPUT_ATOMIC ? create_temporary(output, error)
                                     : create(output, exists, error);
}

/* link() cannot replace a file that appeared meanwhile. Not every file system has it. */
static bool give_name(struct cli_output *output, struct error *error)
{
    if (!(output->flags & CLI_OUTPUT_FORCE)) {
        if (link(output->temporary, output->path) == 0)
            return true;
        if (errno == EEXIST)
            return refuse_to_replace(output->path, error);
    }
    return rename(output->temporary, output->path) == 0 ||
           error_system(error, errno, "cannot create %s", output->path);
}

bool cli_output_commit(struct cli_output *output, struct error *error)
{
    bool ok = fsync(output->fd) == 0 || errno == EINVAL || errno == EROFS ||
              error_system(error, errno, "cannot write %s", output->path);
    if (ok && output->temporary)
        ok = give_name(output, error);
    cli_output_close(output);
    return ok;
}

void cli_output_close(struct cli_output *output)
{
    if (!output->open)
        return;
    struct stat status;
    if (output->temporary)
        unlink(output->temporary);
    else if (output->created && fstat(output->fd, &status) == 0 && status.st_size == 0)
        unlink(output->path);
    close(output->fd);
    free(output->temporary);
    *output = (struct cli_output){.fd = -1, .path = output->path};
}
