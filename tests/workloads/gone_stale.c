/* Outdates something that a tracer may remember, as chosen by the argument. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void need(int holds)
{
    if (!holds)
        abort();
}

static void rename_directories(void)
{
    need(mkdir("a", 0700) == 0 && mkdir("a/b", 0700) == 0 && chdir("a/b") == 0);
    getppid();
    need(rename("../b", "../c") == 0);
    getppid();
    need(rename("../../a", "../../d") == 0);
    getppid();
}

static void rename_far_above(void)
{
    char top[4096], from[4200], to[4200];
    need(getcwd(top, sizeof top) != NULL);
    for (int i = 0; i < 30; i++)
        need(mkdir("a", 0700) == 0 && chdir("a") == 0);
    getppid();
    snprintf(from, sizeof from, "%s/a", top);
    snprintf(to, sizeof to, "%s/b", top);
    need(rename(from, to) == 0);
    getppid();
}

static void work_and_wait(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        continue;
    usleep(50000);
    getppid();
}

static void overwrite_path(void)
{
    char path[64] = "link";
    char apart[64] = "";
    need(symlink("target", path) == 0 && readlinkat(AT_FDCWD, path, apart, sizeof apart) > 0 &&
         syscall(SYS_readlinkat, AT_FDCWD, path, path, sizeof path) > 0);
}

__attribute__((noinline)) void step(void)
{
    syscall(SYS_munlock, step, 0);
    __asm__ volatile("");
}

/* Takes a step for each byte of its input. */
static void *work(void *unused)
{
    while (getchar() != EOF)
        step();
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    char address[32];
    need(argc > 1);
    if (strcmp(argv[1], "rename") == 0) {
        rename_directories();
    } else if (strcmp(argv[1], "deep") == 0) {
        rename_far_above();
    } else if (strcmp(argv[1], "deep-work") == 0) {
        rename_far_above();
        work_and_wait();
    } else if (strcmp(argv[1], "idle") == 0) {
        getppid();
        memcpy(argv[1], "busy", sizeof "busy");
        getppid();
    } else if (strcmp(argv[1], "calm") == 0) {
        getppid();
        memcpy(argv[1], "busy", sizeof "busy");
        work_and_wait();
    } else if (strcmp(argv[1], "overwrite") == 0) {
        overwrite_path();
    } else if (strcmp(argv[1], "leave") == 0) {
        pthread_create(&thread, NULL, work, NULL);
        pthread_exit(NULL);
    } else if (strcmp(argv[1], "exec") == 0) {
        step();
        snprintf(address, sizeof address, "%zu", (size_t)step);
        execl(argv[0], argv[0], address, NULL);
    } else {
        syscall(SYS_munlock, strtoul(argv[1], NULL, 10), 0);
    }
}
