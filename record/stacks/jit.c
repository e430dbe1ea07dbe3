#include "record/stacks/jit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "record/stacks/procfs.h"
#include "symbolize/jit_map.h"
#include "symbolize/root.h"

enum {
    CLOCK_SLACK_SECONDS = 2
};

struct jit_source {
    int directory; /* -1 if the process was out of reach */
    struct process_status status;
    time_t started;
    uint64_t turn;
    struct jit_map map;
};

struct jit_source *jit_source_open(uint32_t pid)
{
    struct jit_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    source->directory = -1;
    int root = procfs_open_root(pid);
    if (root < 0)
        return source;
    if (procfs_read_status(pid, &source->status) && procfs_read_start(pid, &source->started))
        source->directory = root_open_directory(root, "/tmp");
    close(root);
    return source;
}

void jit_source_close(struct jit_source *source)
{
    if (!source)
        return;
    if (source->directory >= 0)
        close(source->directory);
    jit_map_free(&source->map);
    free(source);
}

/* Anyone can write to /tmp, and earlier processes with this pid leave their maps behind. */
static bool is_its_own(const struct jit_source *source, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_uid == source->status.uid || status.st_uid == 0) &&
           status.st_mtime + CLOCK_SLACK_SECONDS >= source->started;
}

static void refresh(struct jit_source *source)
{
    char name[32];
    snprintf(name, sizeof name, "perf-%u.map", source->status.own_pid);
    int fd = root_open_file(source->directory, name);
    if (fd < 0)
        return;
    if (is_its_own(source, fd))
        jit_map_update(&source->map, fd);
    close(fd);
}

const struct symbol *jit_source_find(struct jit_source *source, uint64_t address, uint64_t turn)
{
    if (source->directory >= 0 && source->turn != turn)
        refresh(source);
    source->turn = turn;
    return jit_map_find(&source->map, address);
}
