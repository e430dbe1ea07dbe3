/*
 * Block I/O with a known answer, in the current directory, which must be on a disk.
 *
 *     direct     5 direct writes of 8192 bytes in a row, then a direct read of 4096 at 16384
 *     large      one direct write of 4 MiB from scattered pages, which takes several bios
 *     merged     200 direct writes of 4096 submitted at once, which the kernel merges
 *     buffered   65536 bytes through the page cache, with fsync() unless an argument is given
 */
#include <err.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    BLOCK = 4096,
    MERGED = 200,
    LARGE = 1024
};

static _Alignas(BLOCK) char bytes[2 * BLOCK * 8];

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static int create(const char *name, int flags, off_t size)
{
    int fd = (int)must(open(name, O_RDWR | O_CREAT | O_EXCL | flags, 0600), name);
    must(fallocate(fd, 0, 0, size), "fallocate");
    return fd;
}

static void write_direct(void)
{
    int fd = create("direct", O_DIRECT, 10L * BLOCK);
    for (int i = 0; i < 5; i++)
        must(write(fd, bytes, 2L * BLOCK), "write");
    must(pread(fd, bytes, BLOCK, 4L * BLOCK), "pread");
}

static void write_large(void)
{
    static struct iovec parts[LARGE];
    for (int i = 0; i < LARGE; i++)
        parts[i] = (struct iovec){bytes, BLOCK};
    must(writev(create("large", O_DIRECT, (off_t)LARGE * BLOCK), parts, LARGE), "writev");
}

static void write_merged(void)
{
    static struct iocb writes[MERGED], *list[MERGED];
    static struct io_event events[MERGED];
    int fd = create("merged", O_DIRECT, (off_t)MERGED * BLOCK);
    for (int i = 0; i < MERGED; i++) {
        writes[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                  .aio_fildes = (unsigned)fd,
                                  .aio_buf = (unsigned long)bytes,
                                  .aio_nbytes = BLOCK,
                                  .aio_offset = (long)i * BLOCK};
        list[i] = &writes[i];
    }
    aio_context_t context = 0;
    must(syscall(SYS_io_setup, MERGED, &context), "io_setup");
    if (syscall(SYS_io_submit, context, MERGED, list) != MERGED)
        err(1, "io_submit");
    must(syscall(SYS_io_getevents, context, MERGED, MERGED, events, NULL), "io_getevents");
}

int main(int count, char **words)
{
    (void)words;
    memset(bytes, 'x', sizeof bytes);
    /* A disk with a limit on its rate lets the large write through, and makes the next wait. */
    write_large();
    write_direct();
    write_merged();
    int fd = create("buffered", 0, sizeof bytes);
    must(write(fd, bytes, sizeof bytes), "write");
    if (count == 1)
        must(fsync(fd), "fsync");
    return 0;
}
