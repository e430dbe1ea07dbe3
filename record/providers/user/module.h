/* A file of code that processes map, and the spots in it that can become probes. */
#ifndef RECORD_PROVIDERS_USER_MODULE_H
#define RECORD_PROVIDERS_USER_MODULE_H

#include "base/interner.h"
#include "record/providers/provider.h"
#include "record/providers/user/point.h"

/*
 * A spot is the part of a probe that is the same in every process: its names, its arguments and the
 * instructions at which it fires. A probe's `data` is its spot, and its `key` is its pid.
 */
struct spot {
    struct module *module;
    const char *provider; /* without the pid */
    const char *function, *name;
    const struct point *points;
    uint32_t point_count;
    const struct capture_argument *arguments;
    uint32_t argument_count;
    bool is_static; /* USDT */

    /*
     * An extra uprobe that records nothing, but raises a semaphore that this probe needs; or NULL.
     */
    const struct point *anchor;
    /* The argument text of the USDT note, if some arguments cannot be located; or NULL. */
    const char *unreadable;
    /* The enabling whose program serves every process; or NULL. */
    struct enabling *shared;
};

struct module {
    struct binary *binary;
    const char *name;
    struct arena *arena;
    struct interner recipes;

    VECTOR(struct usdt_note) notes; /* with "-" for "__" in their names */
    VECTOR(struct spot) usdt_spots; /* the notes as spots, once they are loaded */
    VECTOR(struct function) functions;
    bool has_usdt, has_functions;

    bool is_offered, has_noted_refusal;
    uint64_t used_at; /* when a sweep last found a process with it; 0 if one has taken it since */
    /* The groups that serve every process, in the order in which they were attached. */
    VECTOR(struct uprobe_group *) shared_groups;
};

/* Takes over `file`. NULL when memory runs out. A file for another processor has no notes. */
struct module *module_open(struct elf_file *file, const char *path, struct arena *arena);
void module_close(struct module *module);

bool module_can_be_probed(const struct module *module);

/* False if the address is not in the file's code. */
bool module_code_offset(const struct module *module, uint64_t address, uint64_t *offset);

/* The module's own copy of a recipe. NULL when memory runs out. */
const struct recipe *module_recipe(struct module *module, const struct recipe *recipe);

/* usdt_spots.c: these return false when memory runs out. */
bool module_read_notes(struct module *module);
bool module_load_usdt(struct module *module);

/* functions.c */
struct function {
    const char *name;
    uint64_t address, size;
    uint32_t obscurity;
    bool is_indirect;
};

struct function_search {
    const struct probe_pattern *pattern;
    /* The spot lasts as long as the module. */
    bool (*visit)(void *context, const struct spot *spot);
    /* Called for a probe that cannot be placed safely. The names last as long as the module. */
    bool (*refuse)(void *context, const char *function, const char *name);
    void *context;
};

/* Visits the pid provider's spots that match by function and name. False if memory runs out. */
bool module_search_functions(struct module *module, struct function_search *search);

#endif
