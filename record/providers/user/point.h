/* A point is one instruction of a file at which a probe fires, with the way to its arguments. */
#ifndef RECORD_PROVIDERS_USER_POINT_H
#define RECORD_PROVIDERS_USER_POINT_H

#include "record/bpf/emit.h"
#include "symbolize/probes/usdt.h"

enum guard {
    GUARD_NONE,
    GUARD_FLAGS,  /* it fires if the flags meet `condition` */
    GUARD_LEAVES, /* fires unless `target` lies in the function's code */
};

/*
 * How to decide whether a point fires, and where to find its arguments. Many points share one
 * recipe. The struct has no padding, so equal recipes have equal bytes.
 */
struct recipe {
    struct usdt_operand operands[USDT_MAX_ARGUMENTS];
    struct usdt_operand target;
    uint32_t before, size;
    uint16_t touched; /* a bit for each argument that points to memory that will be copied */
    uint16_t count;
    uint16_t guard, condition;
    uint64_t starts_with_label; /* arg0 is the point's label */
};

struct point {
    uint64_t offset;
    uint64_t semaphore; /* its offset in the file, or 0 */
    const struct recipe *recipe;
    int32_t label;
};

enum {
    COOKIE_MOST_KEYS = (1 << 20) - 1, /* also the key of a uprobe that has no route */
};

/* The attach cookie of a uprobe, which tells the BPF program its route's key and its recipe. */
uint64_t point_cookie(uint32_t key, uint32_t recipe, int32_t label);

/* A rough measure of a recipe's BPF code. One program takes RECIPES_MOST_WEIGHT in all. */
uint32_t recipe_weight(const struct recipe *recipe);
enum {
    RECIPES_MOST_WEIGHT = 600
};

/* A site's `emit_arguments`, for the recipes that are the interner's entries. */
struct interner;
void emit_recipes(struct emitter *e, const struct interner *recipes);

#endif
