/* Passes paths that are hard to read at a syscall's entry. It works in the current directory. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The text, in a page of a file that this process has never touched. */
static char *unloaded(const char *text)
{
    int fd = memfd_create("text", 0);
    size_t size = strlen(text) + 1;
    if (fd < 0 || write(fd, text, size) < 0)
        exit(1);
    char *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        exit(1);
    return page;
}

static void run(long call, const char *path)
{
    char name[] = "true";
    char *arguments[] = {name, NULL};
    if (fork() == 0) {
        if (call == SYS_execve)
            syscall(call, unloaded(path), arguments, NULL);
        else
            syscall(call, AT_FDCWD, unloaded(path), arguments, NULL, 0);
        _exit(1);
    }
    wait(NULL);
}

int main(void)
{
    static char long_path[3001];
    for (size_t i = 0; i + 1 < sizeof long_path; i++)
        long_path[i] = i % 100 == 0 ? '/' : 'x';
    syscall(SYS_mkdirat, AT_FDCWD, unloaded("/no/such/place"), 0);
    syscall(SYS_mkdirat, AT_FDCWD, long_path, 0);
    syscall(SYS_linkat, AT_FDCWD, unloaded("/no/from"), AT_FDCWD, unloaded("/no/to"), 0);
    syscall(SYS_unlinkat, AT_FDCWD, 0x10000, 0);
    run(SYS_execve, "/bin/true");
    run(SYS_execve, "/no/such/program");
    run(SYS_execveat, "/bin/../bin/true");
    return 0;
}
