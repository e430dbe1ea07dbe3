/*
 * Changes who it is, step by step. After each change it calls close(1000 + step) and prints what
 * a tracer should say of that call: step, pid, tid, ppid, uid, gid, name and directory.
 */
/* flags: -pthread */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void mark(int step)
{
    char name[16];
    char directory[256];
    if (prctl(PR_GET_NAME, name) != 0 || !getcwd(directory, sizeof directory))
        exit(1);
    close(1000 + step);
    dprintf(STDOUT_FILENO, "%d %d %d %d %u %u %s %s\n", step, getpid(), gettid(), getppid(),
            getuid(), getgid(), name, directory);
}

static void *in_thread(void *program)
{
    mark(4);
    prctl(PR_SET_NAME, "worker");
    mark(5);
    execl(program, program, "again", NULL);
    exit(1);
}

static int after_exec(void)
{
    mark(6);
    if (setgid(4242) != 0)
        return 1;
    mark(7);
    if (setuid(4343) != 0)
        return 1;
    mark(8);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return after_exec();
    char *program = realpath(argv[0], NULL);
    mark(0);
    prctl(PR_SET_NAME, "renamed");
    mark(1);
    if (!program || chdir("/proc/sys") != 0)
        exit(1);
    mark(2);
    pthread_t thread;
    if (fork() == 0) {
        mark(3);
        pthread_create(&thread, NULL, in_thread, program);
        pthread_join(thread, NULL);
    }
    wait(NULL);
    mark(9);
    free(program);
    return 0;
}
