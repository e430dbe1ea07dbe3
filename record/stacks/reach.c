#include "record/stacks/reach.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "record/stacks/procfs.h"
#include "symbolize/root.h"

enum {
    MAX_VDSO_SIZE = 64 << 10
};

/* Devices are not compared: on overlayfs and btrfs, stat() and the mapping disagree about them. */
static bool is_the_mapped_file(const struct elf_file *file, const struct region *region)
{
    struct stat status;
    if (region->build_id.size > 0)
        return build_id_equal(elf_file_build_id(file), &region->build_id);
    return fstat(elf_file_fd(file), &status) == 0 && status.st_ino == region->inode;
}

static struct elf_file *try_path(int root, const char *path, const struct region *region)
{
    struct error ignored;
    int fd = root_open_file(root, path);
    struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd, &ignored);
    if (file && is_the_mapped_file(file, region))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *try_root_of(uint32_t pid, const char *path, const struct region *region)
{
    int root = pid != 0 ? procfs_open_root(pid) : -1;
    if (root < 0)
        return NULL;
    struct elf_file *file = try_path(root, path, region);
    close(root);
    return file;
}

/* These links reach even a deleted file. The first needs CAP_SYS_ADMIN. */
static struct elf_file *try_links_of(uint32_t pid, const struct region *region)
{
    char link[80];
    snprintf(link, sizeof link, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, region->start,
             region->end);
    struct elf_file *file = try_path(OWN_ROOT, link, region);
    snprintf(link, sizeof link, "/proc/%u/exe", pid);
    return file ? file : try_path(OWN_ROOT, link, region);
}

/* Every process of our word size has the same vDSO, which ends with its section headers. */
static struct elf_file *copy_own_vdso(void)
{
    struct error ignored;
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return NULL;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    return elf_file_open_memory(header, size, &ignored);
}

static struct elf_file *copy_vdso_of(uint32_t pid, const struct region *region)
{
    char path[32], bytes[MAX_VDSO_SIZE];
    snprintf(path, sizeof path, "/proc/%u/mem", procfs_living_thread(pid));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    ssize_t size =
        pread(fd, bytes, MIN_OF(region->end - region->start, sizeof bytes), (off_t)region->start);
    close(fd);
    struct error ignored;
    return size > 0 ? elf_file_open_memory(bytes, (size_t)size, &ignored) : NULL;
}

struct elf_file *reach_mapped_file(const struct region *region, const char *path, uint32_t pid,
                                   uint32_t parent, const int *root)
{
    if (strcmp(path, "[vdso]") == 0)
        return region->start > UINT32_MAX ? copy_own_vdso() : copy_vdso_of(pid, region);
    if (path[0] != '/')
        return NULL;
    struct elf_file *file = try_links_of(procfs_living_thread(pid), region);
    if (!file)
        file = try_root_of(pid, path, region);
    if (!file && root)
        file = try_path(*root, path, region);
    if (!file)
        file = try_root_of(parent, path, region);
    return file ? file : try_path(OWN_ROOT, path, region);
}
