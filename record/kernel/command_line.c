#include "record/kernel/command_line.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/kernel/macros.h"

void command_line_join(struct buffer *text, const char *words, size_t size)
{
    while (size > 0 && (words[size - 1] == '\0' || words[size - 1] == ' '))
        size--;
    for (size_t i = 0; i < size; i++)
        buffer_add(text, words[i] ? &words[i] : " ", 1);
}

static ssize_t read_start_of(uint32_t pid, uint32_t tid, const char *file, char *bytes, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t got = read(fd, bytes, size);
    close(fd);
    return got;
}

bool command_line_look_up(struct buffer *text, uint32_t pid, uint32_t tid, const char *name,
                          bool *is_cut)
{
    char words[CAPTURE_MAX_PSARGS + 1];
    char name_now[64] = "";
    ssize_t size = 0;
    /* The idle threads have no entry. A worker's entry has more of its name than the task does. */
    if (pid != 0) {
        size = read_start_of(pid, tid, "cmdline", words, sizeof words);
        ssize_t name_size = read_start_of(pid, tid, "comm", name_now, sizeof name_now);
        size_t length = strlen(name);
        if (size < 0 || name_size <= (ssize_t)length || memcmp(name_now, name, length) != 0 ||
            (size > 0 && name_now[length] != '\n'))
            return false;
    }
    *is_cut = size > CAPTURE_MAX_PSARGS;
    if (size > 0)
        command_line_join(text, words, (size_t)size - *is_cut);
    else
        buffer_add_string(text, name);
    return true;
}

/* The flags are the seventh word after the name, which may itself hold any byte. */
bool command_line_is_inherited(uint32_t pid)
{
    char line[256] = "";
    const char *at =
        read_start_of(pid, pid, "stat", line, sizeof line - 1) > 0 ? strrchr(line, ')') : NULL;
    for (int word = 0; at && word < 7; word++)
        at = strchr(at + 1, ' ');
    return at && (strtoul(at, NULL, 10) & KERNEL_PF_FORKNOEXEC);
}
