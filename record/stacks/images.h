/*
 * An image is what lies behind executable memory: a file, the vDSO, or one process's generated
 * code. All processes that map the same file share its image, which holds the file open, so that
 * it can still be read after the process, its container or its name has gone.
 *
 * The file may be on a mount that hangs, so it is opened, read and closed in the background.
 */
#ifndef RECORD_STACKS_IMAGES_H
#define RECORD_STACKS_IMAGES_H

#include "base/map.h"
#include "record/stacks/background.h"
#include "record/stacks/embed.h"
#include "record/stacks/region.h"
#include "symbolize/binary.h"

/* A runtime that has frames in an image (see runtimes/runtime.h), and what it keeps for it. */
struct attached_runtime {
    const struct runtime *runtime;
    void *state;
};

struct image {
    /* These do not change once images_find() has returned the image. */
    char *path;
    struct build_id build_id;
    struct binary *binary;    /* NULL if the file was out of reach, or for generated code */
    uint64_t stamp;           /* of the file's size and time of change, when it was opened */
    struct capture_file code; /* only the executable segments are filled in */
    bool is_generated;
    VECTOR(struct attached_runtime) runtimes;
    const struct interpreter *interpreter; /* the state of one of those, or NULL */
    bool is_perishable;                    /* one of those reads the process itself */

    /* These belong to the table. */
    uint64_t key, found_at;
    uint32_t remap_misses; /* see remapped.c */
    bool is_marked, has_been_mapped;

    /* These belong to the thread that finishes events. */
    struct background *loading; /* while set, it alone uses `binary` and the next three members */
    uint32_t loading_pid;
    bool is_overwritten, is_unknown_go;
    bool is_loaded;
    struct embedded_file embedded;
};

/* Processes through which a mapped file might be reached. */
struct image_owner {
    uint32_t pid, parent; /* either may be 0 */
    const int *root;      /* a descriptor of its container's root, or NULL; see containers.h */
};

/* A file that did not open in time. */
struct hung_file {
    struct background *opening;
    uint64_t key, device;
};

/* Set `open_limit` and `patience`, and leave the rest zero. */
struct images {
    struct map by_key;
    VECTOR(struct image *) all;
    size_t open_count, open_limit;
    struct patience patience;
    VECTOR(struct hung_file) hung;
};

/* The region's image, opened now if it is new. NULL when memory runs out. */
struct image *images_find(struct images *images, const struct region *region,
                          struct image_owner owner, uint64_t now);

/* After a fork or an exec the pid runs another program, whose generated code needs a new image. */
void images_end_generated(struct images *images, uint32_t pid);

/* Keeps a struct image from being freed by the next images_sweep(). */
void image_mark(void *image);
/* Frees the images that are neither marked nor found since `time`, and clears all marks. */
void images_sweep(struct images *images, uint64_t time);
void images_free(struct images *images);

/*
 * The binary, with its debug file attached, or NULL if there is none or the file was overwritten
 * before its first use. It is also NULL for as long as loading takes more than `patience` allows.
 * `pid` maps it, and may have gone.
 */
struct binary *image_binary(struct image *image, uint32_t pid, const struct patience *patience);

struct capture_file image_describe(const struct image *image);
/* Defines the image as a file of the current segment, unless it is one already. */
void image_embed(struct image *image, struct finishing *event);

#endif
