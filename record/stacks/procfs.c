#include "record/stacks/procfs.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "symbolize/root.h"
#include "symbolize/text.h"

enum {
    MAX_FILE_SIZE = 256 << 20,
    START_TIME_FIELD = 22,
};

bool procfs_is_ours(void)
{
    char link[16] = "";
    return readlink("/proc/self", link, sizeof link - 1) > 0 && strtol(link, NULL, 10) == getpid();
}

bool procfs_walk(DIR *directory, bool (*visit)(void *context, uint32_t pid), void *context)
{
    rewinddir(directory);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(directory));) {
        uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);
        ok = pid == 0 || visit(context, pid);
    }
    return ok;
}

bool procfs_each_process(bool (*visit)(void *context, uint32_t pid), void *context)
{
    DIR *directory = opendir("/proc");
    if (!directory)
        return errno != ENOMEM;
    bool ok = procfs_walk(directory, visit, context);
    closedir(directory);
    return ok;
}

static bool read_entry(uint32_t pid, const char *name, struct buffer *text)
{
    char path[64];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    return file_read(path, MAX_FILE_SIZE, text, &ignored);
}

static bool take_pair(struct text_cursor *line, char separator, uint64_t *first, uint64_t *second)
{
    struct text_cursor word;
    const char *middle =
        span_take_word(line, &word) ? memchr(word.at, separator, span_size(word)) : NULL;
    return middle && span_take_hex(&(struct text_cursor){word.at, middle}, first) &&
           span_take_hex(&(struct text_cursor){middle + 1, word.end}, second);
}

static bool take_decimal(struct text_cursor *line, uint64_t *number)
{
    struct text_cursor word;
    if (!span_take_word(line, &word))
        return false;
    for (*number = 0; word.at < word.end && *word.at >= '0' && *word.at <= '9'; word.at++)
        *number = *number * 10 + (uint64_t)(*word.at - '0');
    return word.at == word.end;
}

/* "7f00c000-7f00d000 r-xp 00026000 fe:01 1316 /usr/lib/libc.so.6". False if it is inaccessible. */
static bool parse_region(struct text_cursor line, struct region *region, char path[PATH_MAX])
{
    struct text_cursor access;
    uint64_t major, minor;
    *region = (struct region){.path = path, .is_listed = true};
    if (!take_pair(&line, '-', &region->start, &region->end) || region->start >= region->end ||
        !span_take_word(&line, &access) || span_size(access) < 3 ||
        memcmp(access.at, "---", 3) == 0 || !span_take_hex(&line, &region->offset) ||
        !take_pair(&line, ':', &major, &minor) || !take_decimal(&line, &region->inode))
        return false;
    region->device = major << 32 | minor;
    region->is_executable = access.at[2] == 'x';
    size_t length = MIN_OF(span_size(line), (size_t)PATH_MAX - 1);
    memcpy(path, line.at, length);
    path[length] = '\0';
    return true;
}

/* It runs ahead of the regions that are visited, and never goes back. */
struct lookahead {
    struct text_cursor rest;
    struct region region;
    char path[PATH_MAX];
};

static const struct region *find_above(struct lookahead *ahead, const struct region *below)
{
    struct region *above = &ahead->region;
    for (struct text_cursor line; above->start < below->end || above->inode == 0;) {
        if (!span_take_line(&ahead->rest, &line))
            return NULL;
        if (!parse_region(line, above, ahead->path))
            above->inode = 0;
    }
    return above;
}

bool procfs_parse_regions(const char *text, size_t size,
                          bool (*visit)(void *context, const struct region *region), void *context)
{
    char path[PATH_MAX];
    struct lookahead ahead = {.rest = {text, text + size}};
    for (struct text_cursor rest = ahead.rest, line; span_take_line(&rest, &line);) {
        struct region region;
        if (!parse_region(line, &region, path) || !region.is_executable)
            continue;
        region.above = find_above(&ahead, &region);
        if (!visit(context, &region))
            return false;
    }
    return true;
}

static bool has_memory(uint32_t tid)
{
    char path[32], target;
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    return readlink(path, &target, 1) >= 0 || errno != ENOENT;
}

static bool look_for_memory(void *context, uint32_t tid)
{
    if (!has_memory(tid))
        return true;
    *(uint32_t *)context = tid;
    return false;
}

uint32_t procfs_living_thread(uint32_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *directory = has_memory(pid) ? NULL : opendir(path);
    if (directory) {
        procfs_walk(directory, look_for_memory, &pid);
        closedir(directory);
    }
    return pid;
}

bool procfs_each_region(uint32_t pid, bool (*visit)(void *context, const struct region *region),
                        void *context)
{
    struct buffer text = {0};
    if (read_entry(pid, "maps", &text) && text.size == 0)
        read_entry(procfs_living_thread(pid), "maps", &text);
    bool ok = procfs_parse_regions(buffer_text(&text), text.size, visit, context);
    buffer_free(&text);
    return ok;
}

int procfs_open_root(uint32_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/root", procfs_living_thread(pid));
    return root_open_directory(OWN_ROOT, path);
}

static bool last_number_of(const char *text, const char *label, uint32_t *last)
{
    const char *at = strstr(text, label);
    if (!at)
        return false;
    struct text_cursor line = {at + strlen(label), strchrnul(at + 1, '\n')};
    for (uint64_t number; take_decimal(&line, &number);)
        *last = (uint32_t)number;
    return true;
}

bool procfs_read_status(uint32_t pid, struct process_status *status)
{
    struct buffer text = {0};
    status->own_pid = pid;
    bool ok = read_entry(pid, "status", &text) &&
              last_number_of(buffer_text(&text), "\nUid:\t", &status->uid);
    last_number_of(buffer_text(&text), "\nNSpid:\t", &status->own_pid);
    buffer_free(&text);
    return ok;
}

/* The start is the 22nd field, in ticks since boot. The second, the name, may hold anything. */
bool procfs_read_start(uint32_t pid, time_t *started)
{
    struct buffer text = {0};
    const char *at = read_entry(pid, "stat", &text) ? strrchr(buffer_text(&text), ')') : NULL;
    for (int field = 2; at && field < START_TIME_FIELD; field++)
        at = strchr(at + 1, ' ');
    struct timespec uptime;
    bool ok = at && clock_gettime(CLOCK_BOOTTIME, &uptime) == 0;
    if (ok)
        *started = time(NULL) - uptime.tv_sec + strtol(at, NULL, 10) / sysconf(_SC_CLK_TCK);
    buffer_free(&text);
    return ok;
}
