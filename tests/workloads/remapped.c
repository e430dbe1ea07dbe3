/*
 * Replaces some of its text with a copy, as loaders of huge pages do, says "ready", and after a
 * line of input calls getppid() from there. With an argument the copy is in a file instead of
 * anonymous.
 */
/* flags: -fomit-frame-pointer -fno-optimize-sibling-calls */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOT __attribute__((noinline, section("hot")))

enum {
    PAGE = 65536
};

extern char hot[] __asm__("__start_hot");

__asm__(".pushsection hot, \"ax\"\n.balign 65536\n.subsection 1\n.balign 65536\n.popsection");

HOT static void hot_inner(void)
{
    getppid();
}

HOT static void hot_outer(void)
{
    hot_inner();
}

int main(int argc, char **argv)
{
    static char copy[PAGE];
    (void)argv;
    memcpy(copy, hot, PAGE);
    int fd = argc > 1 ? (int)syscall(SYS_memfd_create, "text", 0) : -1;
    if ((fd >= 0 && ftruncate(fd, PAGE) != 0) ||
        mmap(hot, PAGE, PROT_READ | PROT_WRITE,
             MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd, 0) != hot)
        return 1;
    memcpy(hot, copy, PAGE);
    if (mprotect(hot, PAGE, PROT_READ | PROT_EXEC) != 0)
        return 1;
    puts("ready");
    fflush(stdout);
    getchar();
    hot_outer();
    return 0;
}
