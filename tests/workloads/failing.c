/*
 * A library to preload. With FAIL_ALLOCATION=N or FAIL_WRITE=N, the Nth allocation, or the Nth
 * write to a descriptor above stderr and all after it, fails. FAIL_REPORT names a file for the two
 * totals.
 */
/* flags: -shared -fPIC */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static long allocations, writes, failing_allocation, failing_write;
static const char *report;

static long setting(const char *name)
{
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

/* The traced command must not inherit the library. */
__attribute__((constructor)) static void begin(void)
{
    failing_allocation = setting("FAIL_ALLOCATION");
    failing_write = setting("FAIL_WRITE");
    report = getenv("FAIL_REPORT");
    allocations = 0;
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void end(void)
{
    failing_allocation = failing_write = 0;
    int fd = report ? open(report, O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;
    if (fd >= 0)
        dprintf(fd, "%ld %ld\n", allocations, writes);
}

static bool allocation_fails(void)
{
    if (__atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED) != failing_allocation)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return allocation_fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return allocation_fails() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return allocation_fails() ? NULL : __libc_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return allocation_fails() ? NULL : __libc_memalign(alignment, size);
}

/* The write that fails first gets half of its bytes out, as on a disk that fills up. */
ssize_t write(int fd, const void *buf, size_t n)
{
    struct stat status;
    if (fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        ++writes >= failing_write && failing_write > 0) {
        if (writes > failing_write) {
            errno = ENOSPC;
            return -1;
        }
        n /= 2;
    }
    return syscall(SYS_write, fd, buf, n);
}
