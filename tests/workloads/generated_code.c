/*
 * A JIT compiler in miniature, with one function at one address. Its arguments are steps: "call"
 * has the function call getppid(), "wait" lets 0.4 s pass, "read" waits for a line of input, and
 * any other is announced in the perf map as the function's new name. It prints the map's path, and
 * the start of a line for it. The map is there from the start, unless the first step is a call.
 */
/* flags: -fomit-frame-pointer -fno-optimize-sibling-calls */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

static void announce(const char *path, void *page, const char *name)
{
    FILE *map = fopen(path, "a");
    if (map) {
        fprintf(map, "%lx %zx %s\n", (unsigned long)page, sizeof code, name);
        fclose(map);
    }
}

int main(int argc, char **argv)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unlink(path);
    if (argc > 1 && strcmp(argv[1], "call") != 0)
        close(creat(path, 0644));
    void *page =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return 1;
    memcpy(page, code, sizeof code);
    printf("%s\n%lx %zx\n", path, (unsigned long)page, sizeof code);
    fflush(stdout);
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "call") == 0)
            ((void (*)(pid_t(*)(void)))page)(getppid);
        else if (strcmp(argv[i], "wait") == 0)
            usleep(400000);
        else if (strcmp(argv[i], "read") == 0)
            getchar();
        else
            announce(path, page, argv[i]);
    }
    return 0;
}
