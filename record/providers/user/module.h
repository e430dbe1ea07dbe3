/* A file of code that processes map, and the spots in it that can become probes. */
#ifndef RECORD_PROVIDERS_USER_MODULE_H
#define RECORD_PROVIDERS_USER_MODULE_H

#include "base/interner.h"
#include "record/providers/provider.h"
#include "record/providers/user/point.h"

/* What a probe is without its process. It is the probe's `data`, and the pid is its `key`. */
struct spot {
    struct module *module;
    const char *provider; /* without the pid */
    const char *function, *name;
    const struct point *points;
    uint32_t point_count;
    const struct capture_argument *arguments;
    uint32_t argument_count;
    bool is_static; /* USDT */

    const struct point *anchor; /* or NULL: it only keeps another semaphore raised */
    const char *unreadable;     /* or NULL: the note's arguments, if some make no sense to us */
    struct enabling *shared;    /* or NULL: the enabling whose program serves every process */
};

struct module {
    struct binary *binary;
    const char *name;
    struct arena *arena;
    struct interner recipes;

    VECTOR(struct usdt_note) notes; /* with "-" for "__" in their names */
    VECTOR(struct spot) marks;      /* the same as spots, once module_load_marks() has run */
    VECTOR(struct function) functions;
    bool has_marks, has_functions;

    bool is_offered, has_noted_refusal;
    VECTOR(struct uprobe_group *) uprobe_groups; /* the shared ones, as they were attached */
};

/* Takes over `file`. NULL when memory runs out. A file for another processor has no notes. */
struct module *module_open(struct elf_file *file, const char *path, struct arena *arena);
void module_close(struct module *module);

bool module_can_be_probed(const struct module *module);

/* False if the address is not in the file's code. */
bool module_code_offset(const struct module *module, uint64_t address, uint64_t *offset);

/* The module's own copy of a recipe. NULL when memory runs out. */
const struct recipe *module_recipe(struct module *module, const struct recipe *recipe);

/* marks.c: these return false when memory runs out. */
bool module_read_notes(struct module *module);
bool module_load_marks(struct module *module);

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
    /* For a probe that cannot be placed safely. Its names last as long, too. */
    bool (*refuse)(void *context, const char *function, const char *name);
    void *context;
};

/* Visits the pid provider's spots that match by function and name. False if memory runs out. */
bool module_search_functions(struct module *module, struct function_search *search);

#endif
