/*
 * hung_mount DIRECTORY FILE FLAG: mounts a FUSE file system in which every name is a copy of FILE,
 * and serves it in the background. While the file FLAG exists it answers no request of dtrec's, and
 * prints "hung" for each. As on a hard NFS mount, only a fatal signal ends those.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    FILE_NODE = 2,
    BUFFER_SIZE = 256 << 10
};

static int device, file;

static void reply(uint64_t unique, int code, void *body, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof header + size), -code, unique};
    if (writev(device, (struct iovec[]){{&header, sizeof header}, {body, size}}, 2) < 0)
        perror("hung_mount");
}

static struct fuse_attr attributes(uint64_t node)
{
    return (struct fuse_attr){.ino = node,
                              .size = (uint64_t)lseek(file, 0, SEEK_END),
                              .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0755,
                              .nlink = 1};
}

static int is_dtrec(uint32_t tid)
{
    char path[32], name[16] = "";
    snprintf(path, sizeof path, "/proc/%u/comm", tid);
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, name, sizeof name - 1);
    close(fd);
    return size > 0 && strcmp(name, "dtrec\n") == 0;
}

static void serve_read(uint64_t unique, const struct fuse_read_in *request)
{
    static char bytes[BUFFER_SIZE];
    ssize_t size = pread(file, bytes, request->size, (off_t)request->offset);
    reply(unique, 0, bytes, size < 0 ? 0 : (size_t)size);
}

/* dtrec's reads bypass the page cache, so that each of them comes here. */
static void serve(const struct fuse_in_header *in)
{
    struct fuse_init_out init = {.major = 7, .minor = 27, .max_write = 4096};
    struct fuse_entry_out entry = {.nodeid = FILE_NODE, .attr = attributes(FILE_NODE)};
    struct fuse_attr_out status = {.attr = attributes(in->nodeid)};
    struct fuse_open_out opened = {.open_flags = is_dtrec(in->pid) ? FOPEN_DIRECT_IO : 0};
    if (in->opcode == FUSE_INIT)
        reply(in->unique, 0, &init, sizeof init);
    else if (in->opcode == FUSE_LOOKUP)
        reply(in->unique, 0, &entry, sizeof entry);
    else if (in->opcode == FUSE_GETATTR)
        reply(in->unique, 0, &status, sizeof status);
    else if (in->opcode == FUSE_OPEN)
        reply(in->unique, 0, &opened, sizeof opened);
    else if (in->opcode == FUSE_READ)
        serve_read(in->unique, (const void *)(in + 1));
    else if (in->opcode == FUSE_INTERRUPT)
        reply(((const struct fuse_interrupt_in *)(in + 1))->unique, EINTR, NULL, 0);
    else if (in->opcode != FUSE_FORGET && in->opcode != FUSE_BATCH_FORGET)
        reply(in->unique, ENOSYS, NULL, 0);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    char options[80];
    device = open("/dev/fuse", O_RDWR);
    file = open(argv[2], O_RDONLY);
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    if (file < 0 || mount("hung", argv[1], "fuse", 0, options) != 0) {
        perror("hung_mount");
        return 1;
    }
    if (fork() != 0)
        return 0;
    static uint64_t request[BUFFER_SIZE / 8];
    const struct fuse_in_header *in = (const void *)request;
    while (read(device, request, sizeof request) > 0) {
        if (in->opcode != FUSE_FLUSH && is_dtrec(in->pid) && access(argv[3], F_OK) == 0)
            dprintf(STDOUT_FILENO, "hung\n");
        else
            serve(in);
    }
    return 0;
}
