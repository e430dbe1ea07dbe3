#include "record/stacks/images.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "record/stacks/procfs.h"
#include "record/stacks/reach.h"
#include "record/stacks/runtimes/runtime.h"

#define DELETED " (deleted)"

/* How the kernel names memory with no file, or with a file that only serves to share it. */
static const char *const anonymous_prefixes[] = {
    "//anon", "[heap]", "[stack", "[anon", "/dev/zero", "/anon_hugepage", "/SYSV",
};

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(anonymous_prefixes); i++)
        if (has_prefix(path, anonymous_prefixes[i]))
            return true;
    return path[0] == '\0';
}

static size_t length_without_deleted(const char *path)
{
    size_t length = strlen(path), mark = strlen(DELETED);
    return length > mark && strcmp(path + length - mark, DELETED) == 0 ? length - mark : length;
}

static uint64_t key_of_file(const struct region *region)
{
    /* The 32-bit and the 64-bit vDSO have one name, so their addresses must tell them apart. */
    bool is_low = region->path[0] == '[' && region->start <= UINT32_MAX;
    uint64_t numbers[] = {region->device, region->inode, region->generation, is_low};
    uint64_t key = hash_bytes(region->build_id.bytes, region->build_id.size, 0);
    key = hash_bytes(numbers, sizeof numbers, key);
    return hash_bytes(region->path, length_without_deleted(region->path), key);
}

static uint64_t key_of_generated(uint32_t pid)
{
    return hash_integer(pid);
}

static uint64_t stamp_of(const struct binary *binary)
{
    struct stat status;
    if (fstat(elf_file_fd(binary_file(binary)), &status) != 0)
        return 0;
    return hash_bytes(&status.st_mtim, sizeof status.st_mtim, (uint64_t)status.st_size);
}

static bool holds_descriptors(const struct image *image)
{
    return image->binary || image->is_generated;
}

static void image_free(struct image *image)
{
    runtimes_detach(image);
    binary_close(image->binary);
    embedded_file_free(&image->embedded);
    free(image->path);
    free(image);
}

/* Takes over what `fresh` points to, also on failure. */
static struct image *add(struct images *images, struct image fresh, uint32_t pid)
{
    struct image *image = malloc(sizeof *image);
    if (!image) {
        binary_close(fresh.binary);
        free(fresh.path);
        return NULL;
    }
    *image = fresh;
    bool may_open = images->open_count < images->open_limit;
    if (!image->path || !runtimes_attach(image, may_open ? pid : 0) ||
        !VECTOR_PUSH(&images->all, image)) {
        image_free(image);
        return NULL;
    }
    images->open_count += holds_descriptors(image);
    struct map_entry *entry = map_insert(&images->by_key, image->key);
    return entry ? (entry->pointer = image) : NULL;
}

static struct image *find_known(const struct images *images, uint64_t key)
{
    const struct map_entry *entry = map_find(&images->by_key, key);
    return entry ? entry->pointer : NULL;
}

static struct image *find_generated(struct images *images, uint32_t pid)
{
    struct image *known = find_known(images, key_of_generated(pid));
    if (known)
        return known;
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%u.map", pid);
    struct image fresh = {.key = key_of_generated(pid), .path = strdup(path), .is_generated = true};
    return add(images, fresh, pid);
}

/*
 * A known file is opened again if it has been written to since, or if it was out of reach before:
 * this process may offer a way to it.
 */
static struct image *find_file(struct images *images, const struct region *region,
                               struct image_owner owner)
{
    struct image fresh = {.key = key_of_file(region), .build_id = region->build_id};
    struct image *known = find_known(images, fresh.key);
    if (known && known->binary && known->stamp == stamp_of(known->binary))
        return known;
    fresh.path = strndup(region->path, length_without_deleted(region->path));
    if (fresh.path && images->open_count < images->open_limit)
        fresh.binary = binary_open(reach_mapped_file(region, fresh.path, owner.pid, owner.parent));
    if (fresh.binary) {
        fresh.build_id = *elf_file_build_id(binary_file(fresh.binary));
        fresh.stamp = stamp_of(fresh.binary);
    } else if (known && !known->binary) {
        free(fresh.path);
        return known;
    }
    return add(images, fresh, owner.pid);
}

struct image *images_find(struct images *images, const struct region *region,
                          struct image_owner owner, uint64_t now)
{
    struct image *image = NULL;
    bool is_generated = is_anonymous(region->path);
    if (!is_generated) {
        image = find_file(images, region, owner);
        /* Some runtimes write code through one mapping of a memfd, and run it through another. */
        is_generated = image && !image->binary && has_prefix(region->path, "/memfd:");
    }
    if (is_generated)
        image = find_generated(images, owner.pid);
    if (image)
        image->found_at = now;
    return image;
}

void images_end_generated(struct images *images, uint32_t pid)
{
    map_remove(&images->by_key, key_of_generated(pid));
}

void image_mark(void *image)
{
    ((struct image *)image)->is_marked = true;
}

void images_sweep(struct images *images, uint64_t time)
{
    size_t kept = 0;
    VECTOR_EACH(slot, &images->all) {
        struct image *image = *slot;
        if (image->is_marked || image->found_at >= time) {
            image->is_marked = false;
            images->all.items[kept++] = image;
            continue;
        }
        if (find_known(images, image->key) == image)
            map_remove(&images->by_key, image->key);
        images->open_count -= holds_descriptors(image);
        image_free(image);
    }
    images->all.count = kept;
}

void images_free(struct images *images)
{
    VECTOR_EACH(image, &images->all)
        image_free(*image);
    VECTOR_FREE(&images->all);
    map_free(&images->by_key);
}

/* Reads all that is needed of the file at its first use, so that later writes do no harm. */
static void load(struct image *image, uint32_t pid)
{
    int root = procfs_open_root(pid);
    binary_attach_debug_file(image->binary, root < 0 ? OWN_ROOT : root, image->path);
    if (root >= 0)
        close(root);
    binary_load(image->binary);
    image->is_overwritten = image->stamp != stamp_of(image->binary);
    image->is_loaded = true;
}

struct binary *image_binary(struct image *image, uint32_t pid)
{
    if (image->binary && !image->is_loaded)
        load(image, pid);
    return image->is_overwritten ? NULL : image->binary;
}

static void add_code_segments(const struct elf_file *file, struct capture_file *definition)
{
    size_t count;
    const struct elf_segment *segments = elf_file_segments(file, &count);
    for (size_t i = 0; i < count && definition->code_count < CAPTURE_MAX_CODE; i++)
        if (segments[i].executable)
            definition->code[definition->code_count++] = (struct capture_code){
                segments[i].offset, segments[i].file_size, segments[i].address};
}

struct capture_file image_describe(const struct image *image)
{
    struct capture_file definition = {.kind = image->is_generated ? FILE_JIT : FILE_USER,
                                      .path = image->path,
                                      .build_id_size = image->build_id.size};
    memcpy(definition.build_id, image->build_id.bytes, image->build_id.size);
    if (image->build_id.size == 0)
        definition.edition = image->stamp;
    if (image->binary)
        add_code_segments(binary_file(image->binary), &definition);
    return definition;
}

void image_embed(struct image *image, struct finishing *event)
{
    if (embedded_file_is_current(&image->embedded, event))
        return;
    /* An earlier program may have had this pid and so this path; the time tells the two apart. */
    if (image->is_generated && image->embedded.since == 0)
        image->embedded.since = event->time;
    struct capture_file definition = image_describe(image);
    embed_file(&image->embedded, &definition, event);
}
