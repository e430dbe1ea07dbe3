/*
 * Changes its effective "user", its effective "group" or its "session" while the rest of its state
 * ends up as it was. After each change it calls getpgid() with the new id.
 */
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* On one CPU, and after a pause, new credentials tend to get the address of the last but one. */
static int switch_ids(int (*set)(unsigned))
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) != 0)
        return 1;
    for (unsigned id = 1001; id <= 1016; id++) {
        if (set(0) != 0 || usleep(60000) != 0 || set(id) != 0)
            return 1;
        syscall(SYS_getpgid, (long)id);
    }
    return 0;
}

/* It leads its own process group at both calls. */
static int start_session(void)
{
    pid_t first_group = getpgrp();
    if (fork() != 0) {
        int status;
        return wait(&status) < 0 || status != 0;
    }
    if (setpgid(0, 0) != 0)
        return 1;
    syscall(SYS_getpgid, (long)getsid(0));
    if (setpgid(0, first_group) != 0 || setsid() < 0)
        return 1;
    syscall(SYS_getpgid, (long)getsid(0));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    if (strcmp(argv[1], "session") == 0)
        return start_session();
    return switch_ids(strcmp(argv[1], "user") == 0 ? seteuid : setegid);
}
