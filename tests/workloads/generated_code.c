/*
 * A JIT compiler in miniature. For each argument it makes a function of that name, at one and the
 * same address, announces it in its perf map, and has it call getppid(). "-" announces nothing.
 */
/* flags: -fomit-frame-pointer -fno-optimize-sibling-calls */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!map || page == MAP_FAILED)
        return 1;
    memcpy(page, code, sizeof code);
    puts(path);
    for (int i = 1; i < argc; i++) {
        /* A map has no times, so the recorder must get to see each name before the next. */
        usleep(i > 1 ? 1000000 : 50000);
        if (strcmp(argv[i], "-") != 0)
            fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, argv[i]);
        fflush(map);
        ((void (*)(pid_t(*)(void)))page)(getppid);
    }
    return 0;
}
