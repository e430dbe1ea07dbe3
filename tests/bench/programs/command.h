#ifndef TESTS_BENCH_PROGRAMS_COMMAND_H
#define TESTS_BENCH_PROGRAMS_COMMAND_H

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs the command and returns its status as a shell would. */
static inline int command_run(char **words)
{
    pid_t child;
    int status, code = posix_spawnp(&child, words[0], NULL, NULL, words, environ);
    if (code != 0) {
        fprintf(stderr, "cannot run %s: %s\n", words[0], strerror(code));
        return 127;
    }
    if (waitpid(child, &status, 0) < 0)
        return 1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

#endif
