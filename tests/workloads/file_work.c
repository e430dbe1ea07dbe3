/*
 * Every way to move bytes by descriptor, each with a size of its own, in the current directory.
 * "from" is written 10000 + 200 + 30 + 4 + 7 bytes and read 1 + 20 + 300 + 5 + 400 + 600 + 800.
 * "to" is written 400 + 600 + 800.
 */
#include <err.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

static char bytes[10000];

#define HALVES(size) (struct iovec[]){{bytes, (size) / 2}, {bytes, (size) - (size) / 2}}, 2

static void expect(ssize_t result, ssize_t wanted)
{
    if (result != wanted)
        err(1, "got %zd, not %zd", result, wanted);
}

int main(void)
{
    int from = open("from", O_RDWR | O_CREAT, 0600), to = open("to", O_WRONLY | O_CREAT, 0600);
    expect(write(from, bytes, 10000), 10000);
    expect(writev(from, HALVES(200)), 200);
    expect(pwrite(from, bytes, 30, 50), 30);
    expect(pwritev(from, HALVES(4), 60), 4);
    expect(pwritev2(from, HALVES(7), -1, 0), 7);
    expect(lseek(from, 100, SEEK_SET), 100);
    expect(read(from, bytes, 1), 1);
    expect(readv(from, HALVES(20)), 20);
    expect(pread(from, bytes, 300, 1000), 300);
    expect(preadv(from, HALVES(5), 2000), 5);
    expect(read(to, bytes, 9), -1);

    int ends[2];
    expect(pipe(ends), 0);
    expect(sendfile(to, from, &(off_t){3000}, 400), 400);
    expect(splice(from, &(off_t){4000}, ends[1], NULL, 600, 0), 600);
    expect(splice(ends[0], NULL, to, &(off_t){5000}, 600, 0), 600);
    expect(copy_file_range(from, NULL, to, NULL, 800, 0), 800);
    expect(fsync(to), 0);
    expect(close(to), 0);
    return 0;
}
