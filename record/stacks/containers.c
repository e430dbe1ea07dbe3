#include "record/stacks/containers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/stacks/background.h"
#include "record/stacks/procfs.h"

static uint64_t namespace_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* MAX_CONTAINERS if there is none. */
static size_t place_of(const struct containers *containers, uint64_t namespace)
{
    size_t place = 0;
    while (place < MAX_CONTAINERS && containers->kept[place].namespace != namespace)
        place++;
    return place;
}

static void close_container(void *context)
{
    const struct container *container = context;
    close(container->root);
    close(container->namespace_fd);
}

/* The last to let go of a namespace unmounts all that is in it, which can take long. */
static void release(struct container *container)
{
    struct container *copy = malloc(sizeof *copy);
    struct background *closing;
    struct error ignored;
    if (copy)
        *copy = *container;
    if (copy && background_start(&closing, close_container, copy, &ignored)) {
        background_abandon(closing, free);
    } else {
        close_container(container);
        free(copy);
    }
    *container = (struct container){0};
}

/* The root is taken anew each time, since a container changes it while it starts. */
static void keep(struct container *container, uint32_t pid, const char *path, uint64_t namespace,
                 uint64_t now)
{
    int root = procfs_open_root(pid);
    if (root < 0)
        return;
    int fd = container->namespace ? container->namespace_fd : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || container->namespace)
        close(fd < 0 ? root : container->root);
    if (fd >= 0)
        *container = (struct container){namespace, now, fd, root};
}

static void set_member(struct containers *containers, uint32_t pid, uint64_t namespace)
{
    containers->members[pid % CONTAINER_MEMBERS].pid = pid;
    containers->members[pid % CONTAINER_MEMBERS].namespace = namespace;
}

static uint64_t namespace_of(const struct containers *containers, uint32_t pid)
{
    size_t place = pid % CONTAINER_MEMBERS;
    return containers->members[place].pid == pid ? containers->members[place].namespace : 0;
}

void containers_exec(struct containers *containers, uint32_t pid, uint64_t now)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/ns/mnt", pid);
    if (containers->own_namespace == 0)
        containers->own_namespace = namespace_at("/proc/self/ns/mnt");
    uint64_t namespace = namespace_at(path);
    if (namespace == 0)
        return;
    set_member(containers, pid, namespace);
    size_t place = place_of(containers, namespace);
    if (place == MAX_CONTAINERS)
        place = place_of(containers, 0);
    if (place < MAX_CONTAINERS && namespace != containers->own_namespace)
        keep(&containers->kept[place], pid, path, namespace, now);
}

void containers_fork(struct containers *containers, uint32_t pid, uint32_t parent)
{
    set_member(containers, pid, namespace_of(containers, parent));
}

const int *containers_root(const struct containers *containers, uint32_t pid)
{
    uint64_t namespace = namespace_of(containers, pid);
    size_t place = namespace ? place_of(containers, namespace) : MAX_CONTAINERS;
    return place < MAX_CONTAINERS ? &containers->kept[place].root : NULL;
}

bool containers_release(struct containers *containers, uint64_t time)
{
    bool keeps_some = false;
    for (size_t i = 0; i < MAX_CONTAINERS; i++) {
        if (containers->kept[i].namespace && containers->kept[i].used_at < time)
            release(&containers->kept[i]);
        keeps_some |= containers->kept[i].namespace != 0;
    }
    return keeps_some;
}
