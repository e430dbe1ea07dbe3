#include "record/scope/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/file.h"

enum {
    MOST_LEVELS = 16
};

/* If the path is under a cgroup2 mount point, appends the cgroup's path within the hierarchy. */
static bool add_mounted_path(const char *path, struct buffer *full)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    bool found = false;
    char line[2 * PATH_MAX];
    while (mounts && !found && fgets(line, sizeof line, mounts)) {
        char root[PATH_MAX];
        char point[PATH_MAX];
        if (!strstr(line, " - cgroup2 ") ||
            sscanf(line, "%*s %*s %*s %4095s %4095s", root, point) != 2)
            continue;
        size_t length = strlen(point);
        found = strncmp(path, point, length) == 0 && (path[length] == '/' || path[length] == '\0');
        if (found)
            buffer_printf(full, "%s/%s", root, path + length);
    }
    if (mounts)
        fclose(mounts);
    return found;
}

static bool tidy_path(char *path, struct buffer *tidy, struct error *error)
{
    int levels = 0;
    char *rest;
    for (char *name = strtok_r(path, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            return error_set(error, "give the path without . or ..");
        if (strlen(name) > NAME_MAX || ++levels > MOST_LEVELS)
            return error_set(error, "the limits are %d levels and names of %d bytes", MOST_LEVELS,
                             NAME_MAX);
        buffer_printf(tidy, "/%s", name);
    }
    return true;
}

static bool resolve(const char *path, struct buffer *tidy, struct error *error)
{
    struct buffer full = {0};
    if (!add_mounted_path(path, &full)) {
        if (strncmp(path, "/sys/fs/cgroup/", strlen("/sys/fs/cgroup/")) == 0)
            return error_set(error, "that is not in a cgroup v2 filesystem; give the path that "
                                    "follows 0:: in /proc/PID/cgroup");
        buffer_printf(&full, "/%s", path);
    }
    buffer_add_char(&full, '\0');
    bool ok = full.failed ? error_no_memory(error) : tidy_path(full.data, tidy, error);
    buffer_free(&full);
    buffer_add_char(tidy, '\0');
    return ok && (!tidy->failed || error_no_memory(error));
}

bool cgroup_holds(const char *path, pid_t pid)
{
    char name[32];
    struct buffer tidy = {0}, text = {0};
    struct error ignored;
    snprintf(name, sizeof name, "/proc/%d/cgroup", pid);
    buffer_add_char(&text, '\n');
    const char *line = resolve(path, &tidy, &ignored) && file_read(name, 1 << 20, &text, &ignored)
                           ? strstr(buffer_text(&text), "\n0::")
                           : NULL;
    size_t length = line ? strlen(tidy.data) : 0;
    bool holds =
        line && strncmp(line + 4, tidy.data, length) == 0 && strchr("/\n", line[4 + length]);
    buffer_free(&tidy);
    buffer_free(&text);
    return holds;
}

bool cgroup_resolve(const char *path, char **resolved, struct error *error)
{
    struct buffer tidy = {0};
    bool ok = resolve(path, &tidy, error);
    *resolved = tidy.data;
    return ok || error_wrap(error, "--cgroup %s", path);
}
