/*
 * Leaves known answers to the usual questions about system calls, and prints its pid and the time.
 * It fails to open two paths, reads 300 and 5000 bytes from descriptors 40 and 41, sleeps once for
 * 300 ms, and then calls getppid() 25 times.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int read_zeros(int fd, int times, size_t size)
{
    char bytes[1000];
    if (dup2(open("/dev/zero", O_RDONLY), fd) != fd)
        return 1;
    for (int i = 0; i < times; i++)
        if (read(fd, bytes, size) != (ssize_t)size)
            return 1;
    return 0;
}

int main(void)
{
    if (chdir("/dev") != 0 || open("/errands/missing", O_RDONLY) >= 0 ||
        open("/dev/null/errands", O_RDONLY) >= 0 || read_zeros(40, 3, 100) ||
        read_zeros(41, 5, 1000))
        return 1;
    nanosleep(&(struct timespec){.tv_nsec = 300000000}, NULL);
    for (int i = 0; i < 25; i++)
        syscall(SYS_getppid);
    printf("%d %ld\n", (int)getpid(), (long)time(NULL));
    return 0;
}
