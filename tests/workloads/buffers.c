/* Passes known bytes to system calls, directly and behind pointers, on known descriptors. */
/* flags: -static */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

enum {
    FILE_FD = 40,
    PIPE_FD,
    SOCKET_FD,
    EVENT_FD,
    CLOSED_FD,
    LIST_FD,
};

struct link {
    struct link *next;
    const char *name;
};

static void check(long result)
{
    if (result < 0)
        abort();
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* 30 ms of work and 100 ms of sleep lie between the two calls. */
static void work_and_sleep(void)
{
    syscall(SYS_getppid);
    for (double start = cpu_seconds(); cpu_seconds() < start + 0.03;)
        continue;
    usleep(100000);
    syscall(SYS_getppid);
}

static void use_file(const char *path)
{
    char first[] = "hello", second[] = " world", got[32] = "";
    check(dup2(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600), FILE_FD));
    check(writev(FILE_FD, (struct iovec[]){{first, 5}, {second, 6}}, 2));
    check(pread(FILE_FD, got, sizeof got, 0));
    check(pread(FILE_FD, got + 16, 3, 6));
    check(pread(FILE_FD, got, sizeof got, 100));
    if (pread(CLOSED_FD, got, sizeof got, 0) >= 0)
        abort();
}

static void use_other_kinds(void)
{
    int ends[2];
    check(pipe(ends));
    check(dup2(ends[1], PIPE_FD));
    check(dup2(socket(AF_UNIX, SOCK_STREAM, 0), SOCKET_FD));
    check(dup2(eventfd(0, 0), EVENT_FD));
    for (long fd = FILE_FD; fd <= CLOSED_FD; fd++)
        syscall(SYS_fdatasync, fd);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        work_and_sleep();
        return 0;
    }
    use_file(argv[1]);
    use_other_kinds();
    char names[][8] = {"one", "two", "three"};
    struct link third = {NULL, names[2]}, second = {&third, names[1]}, first = {&second, names[0]};
    syscall(SYS_write, LIST_FD, &first, sizeof first);
    return 0;
}
