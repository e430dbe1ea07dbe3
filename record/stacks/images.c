#include "record/stacks/images.h"

#include <fcntl.h>
#include <linux/stat.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"
#include "record/stacks/procfs.h"
#include "record/stacks/reach.h"
#include "record/stacks/runtimes/runtime.h"

#define DELETED " (deleted)"

#ifndef AT_STATX_DONT_SYNC
#define AT_STATX_DONT_SYNC 0x4000
#endif

/* The making of one image. It has its own copy of everything, since it may be abandoned. */
struct opening {
    struct region region;
    struct image_owner owner;
    int root; /* what the owner points to, if anything */
    struct image *image;
    bool ok;
};

struct image_list {
    VECTOR(struct image *) images;
};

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

/* It takes what the kernel has cached, and so asks no file server. */
static uint64_t stamp_of(const struct binary *binary)
{
    struct statx status;
    if (syscall(SYS_statx, elf_file_fd(binary_file(binary)), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                STATX_MTIME | STATX_SIZE, &status) != 0)
        return 0;
    return hash_bytes(&status.stx_mtime, sizeof status.stx_mtime, status.stx_size);
}

static bool holds_descriptors(const struct image *image)
{
    return image->binary || image->is_generated;
}

static void image_free(struct image *image)
{
    background_join(image->loading);
    runtimes_detach(image);
    binary_close(image->binary);
    embedded_file_free(&image->embedded);
    free(image->path);
    free(image);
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

static void attach_debug_file(struct image *image, struct image_owner owner)
{
    int root = procfs_open_root(owner.pid);
    if (root < 0 && owner.root)
        root = fcntl(*owner.root, F_DUPFD_CLOEXEC, 0);
    if (root < 0 && owner.parent != 0)
        root = procfs_open_root(owner.parent);
    binary_attach_debug_file(image->binary, root < 0 ? OWN_ROOT : root, image->path);
    if (root >= 0)
        close(root);
}

/* With an owner of 0 this touches no file. */
static void open_image(void *context)
{
    struct opening *opening = context;
    struct image *image = opening->image;
    struct image_owner owner = opening->owner;
    if (!image->is_generated && owner.pid != 0)
        image->binary = binary_open(
            reach_mapped_file(&opening->region, image->path, owner.pid, owner.parent, owner.root));
    if (image->binary) {
        image->build_id = *elf_file_build_id(binary_file(image->binary));
        image->stamp = stamp_of(image->binary);
        add_code_segments(binary_file(image->binary), &image->code);
        attach_debug_file(image, owner);
    }
    opening->ok = runtimes_attach(image, owner.pid);
}

static void set_owner(struct opening *opening, struct image_owner owner)
{
    opening->root = owner.root ? fcntl(*owner.root, F_DUPFD_CLOEXEC, 0) : -1;
    opening->owner = owner;
    opening->owner.root = opening->root >= 0 ? &opening->root : NULL;
}

static void free_opening(struct opening *opening)
{
    if (opening->owner.root)
        close(opening->root);
    free(opening);
}

static void discard_opening(void *context)
{
    struct opening *opening = context;
    image_free(opening->image);
    free_opening(opening);
}

static struct opening *new_opening(struct image fresh, const char *path,
                                   const struct region *region)
{
    struct opening *opening = malloc(sizeof *opening);
    struct image *image = malloc(sizeof *image);
    fresh.path = strndup(path, length_without_deleted(path));
    if (!opening || !image || !fresh.path) {
        free(opening);
        free(image);
        free(fresh.path);
        return NULL;
    }
    *image = fresh;
    *opening = (struct opening){*region, .image = image};
    opening->region.path = image->path;
    opening->region.above = NULL;
    return opening;
}

static struct image *finish_opening(struct opening *opening)
{
    struct image *image = opening->image;
    if (!opening->ok) {
        discard_opening(opening);
        return NULL;
    }
    free_opening(opening);
    return image;
}

/* While a file hangs, no other is tried on its device, if the kernel has said which that is. */
static bool would_hang(struct images *images, uint64_t key, uint64_t device)
{
    bool is_found = false;
    size_t kept = 0;
    VECTOR_EACH(file, &images->hung) {
        if (background_is_done(file->opening)) {
            background_abandon(file->opening, discard_opening);
            continue;
        }
        is_found |= file->key == key || (device != 0 && file->device == device);
        images->hung.items[kept++] = *file;
    }
    images->hung.count = kept;
    return is_found;
}

/* False if it did not end in time, and then the opening is no longer the caller's. */
static bool open_in_background(struct images *images, struct opening *opening, const char *path)
{
    struct hung_file file = {NULL, opening->image->key, opening->region.device};
    struct error ignored;
    if (!background_start(&file.opening, open_image, opening, &ignored)) {
        discard_opening(opening);
        return false;
    }
    if (background_await_file(file.opening, &images->patience, path)) {
        background_join(file.opening);
        return true;
    }
    if (!VECTOR_PUSH(&images->hung, file))
        background_abandon(file.opening, discard_opening);
    return false;
}

/* An image without a file if that cannot be opened in time. NULL when memory runs out. */
static struct image *create(struct images *images, struct image fresh, const char *path,
                            const struct region *region, struct image_owner owner)
{
    struct opening *opening = new_opening(fresh, path, region);
    if (opening && images->open_count < images->open_limit &&
        !would_hang(images, fresh.key, region->device)) {
        set_owner(opening, owner);
        if (open_in_background(images, opening, path))
            return finish_opening(opening);
        opening = new_opening(fresh, path, region);
    }
    if (!opening)
        return NULL;
    open_image(opening);
    return finish_opening(opening);
}

/* Takes over the image, also on failure. Takes NULL. */
static struct image *add(struct images *images, struct image *image)
{
    if (!image)
        return NULL;
    if (!VECTOR_PUSH(&images->all, image)) {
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
    struct image fresh = {.key = key_of_generated(pid), .is_generated = true};
    return add(images,
               create(images, fresh, path, &(struct region){0}, (struct image_owner){.pid = pid}));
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
    struct image *image = create(images, fresh, region->path, region, owner);
    if (!image || image->binary || !known || known->binary)
        return add(images, image);
    image_free(image);
    return known;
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

static void free_list(void *context)
{
    struct image_list *list = context;
    VECTOR_EACH(image, &list->images)
        image_free(*image);
    VECTOR_FREE(&list->images);
    free(list);
}

/* Takes over the list. The result may be NULL. */
static struct background *free_in_background(struct image_list *list)
{
    struct background *freeing = NULL;
    struct error ignored;
    if (list->images.count == 0 || !background_start(&freeing, free_list, list, &ignored))
        free_list(list);
    return freeing;
}

void images_sweep(struct images *images, uint64_t time)
{
    struct image_list *unused = calloc(1, sizeof *unused);
    if (!unused)
        return;
    size_t kept = 0;
    VECTOR_EACH(slot, &images->all) {
        struct image *image = *slot;
        if (image->is_marked || image->found_at >= time ||
            (image->loading && !background_is_done(image->loading)) ||
            !VECTOR_PUSH(&unused->images, image)) {
            image->is_marked = false;
            images->all.items[kept++] = image;
            continue;
        }
        if (find_known(images, image->key) == image)
            map_remove(&images->by_key, image->key);
        images->open_count -= holds_descriptors(image);
    }
    images->all.count = kept;
    background_abandon(free_in_background(unused), NULL);
}

void images_free(struct images *images)
{
    struct image_list *unused = calloc(1, sizeof *unused);
    VECTOR_EACH(image, &images->all)
        if (!unused || !VECTOR_PUSH(&unused->images, *image))
            image_free(*image);
    if (unused)
        background_end(free_in_background(unused));
    VECTOR_EACH(file, &images->hung)
        background_abandon(file->opening, discard_opening);
    VECTOR_FREE(&images->hung);
    VECTOR_FREE(&images->all);
    map_free(&images->by_key);
}

/* Reads all that is needed of the file at its first use, so that later writes do no harm. */
static void load(void *context)
{
    struct image *image = context;
    /* This process may have another root than the one that first mapped the file. */
    attach_debug_file(image, (struct image_owner){.pid = image->loading_pid});
    binary_load(image->binary);
    image->is_unknown_go = binary_is_unknown_go(image->binary);
    image->is_overwritten = image->stamp != stamp_of(image->binary);
}

static bool await_load(struct image *image, uint32_t pid, const struct patience *patience)
{
    struct error ignored;
    if (!image->loading) {
        image->loading_pid = pid;
        if (!background_start(&image->loading, load, image, &ignored))
            return false;
    }
    if (!background_await_file(image->loading, patience, image->path))
        return false;
    background_join(image->loading);
    image->loading = NULL;
    if (image->is_unknown_go)
        note(patience->notes,
             "%.200s has no symbols, and its Go is older than 1.18 or not known, so its frames "
             "have no names; link it without -s",
             image->path);
    return true;
}

struct binary *image_binary(struct image *image, uint32_t pid, const struct patience *patience)
{
    if (image->binary && !image->is_loaded)
        image->is_loaded = await_load(image, pid, patience);
    return image->is_loaded && !image->is_overwritten ? image->binary : NULL;
}

struct capture_file image_describe(const struct image *image)
{
    struct capture_file definition = image->code;
    definition.kind = image->is_generated ? FILE_JIT : FILE_USER;
    definition.path = image->path;
    definition.build_id_size = image->build_id.size;
    memcpy(definition.build_id, image->build_id.bytes, image->build_id.size);
    if (image->build_id.size == 0)
        definition.edition = image->stamp;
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
