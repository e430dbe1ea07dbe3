/*
 * A mangled name may refer back to its own parts, so a few hundred bytes can stand for terabytes
 * of text, and libiberty cannot be stopped once it prints. Each name is therefore weighed first,
 * and one that is too heavy stays mangled.
 */
#include "symbolize/demangle.h"

#include <libiberty/demangle.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    CXX_OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP,
    MAX_CXX_PARTS = 100000,
    MAX_RUST_WEIGHT = 1 << 26,
};

struct output {
    char text[DEMANGLE_MAX_NAME];
    size_t size;
};

static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    size = MIN_OF(size, sizeof output->text - output->size);
    memcpy(output->text + output->size, piece, size);
    output->size += size;
}

/* The kinds of part through which names and types nest. */
static const enum demangle_component_type branches[] = {
    DEMANGLE_COMPONENT_QUAL_NAME,
    DEMANGLE_COMPONENT_LOCAL_NAME,
    DEMANGLE_COMPONENT_TYPED_NAME,
    DEMANGLE_COMPONENT_TEMPLATE,
    DEMANGLE_COMPONENT_TEMPLATE_ARGLIST,
    DEMANGLE_COMPONENT_ARGLIST,
    DEMANGLE_COMPONENT_FUNCTION_TYPE,
    DEMANGLE_COMPONENT_ARRAY_TYPE,
    DEMANGLE_COMPONENT_PTRMEM_TYPE,
    DEMANGLE_COMPONENT_POINTER,
    DEMANGLE_COMPONENT_REFERENCE,
    DEMANGLE_COMPONENT_RVALUE_REFERENCE,
    DEMANGLE_COMPONENT_CONST,
    DEMANGLE_COMPONENT_VOLATILE,
    DEMANGLE_COMPONENT_CONST_THIS,
    DEMANGLE_COMPONENT_CLONE,
    DEMANGLE_COMPONENT_THUNK,
    DEMANGLE_COMPONENT_VIRTUAL_THUNK,
    DEMANGLE_COMPONENT_TAGGED_NAME,
    DEMANGLE_COMPONENT_PACK_EXPANSION,
};

static bool is_branch(const struct demangle_component *part)
{
    for (size_t i = 0; i < COUNT_OF(branches); i++)
        if (part->type == branches[i])
            return true;
    return false;
}

/* No path is longer than the name, which bounds the recursion. */
static void spend_on_parts(const struct demangle_component *part, size_t *budget)
{
    for (; part && *budget > 0; part = part->u.s_binary.right) {
        --*budget;
        if (!is_branch(part))
            return;
        spend_on_parts(part->u.s_binary.left, budget);
    }
}

static bool demangle_cxx(const char *name, struct output *output)
{
    void *memory = NULL;
    struct demangle_component *root = cplus_demangle_v3_components(name, CXX_OPTIONS, &memory);
    if (!root)
        return false;
    size_t budget = MAX_CXX_PARTS;
    spend_on_parts(root, &budget);
    free(memory);
    return budget > 0 && cplus_demangle_v3_callback(name, CXX_OPTIONS, collect, output);
}

/* Reads the position in a back reference, "B" base-62 "_". SIZE_MAX if this is none. */
static size_t rust_reference(const char *at)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (*at++ != 'B')
        return SIZE_MAX;
    if (*at == '_')
        return 0;
    size_t position = 0;
    for (; *at != '_'; at++) {
        const char *digit = *at ? strchr(digits, *at) : NULL;
        if (!digit || position > DEMANGLE_MAX_NAME)
            return SIZE_MAX;
        position = position * 62 + (size_t)(digit - digits);
    }
    return position + 1;
}

/* A reference repeats at most everything between its target and itself. */
static bool is_light_rust(const char *body)
{
    uint32_t weight_before[DEMANGLE_MAX_NAME + 1] = {0};
    for (size_t at = 0; body[at]; at++) {
        size_t target = rust_reference(body + at);
        uint32_t repeated = target < at ? weight_before[at] - weight_before[target] : 0;
        weight_before[at + 1] = weight_before[at] + 1 + repeated;
        if (weight_before[at + 1] > MAX_RUST_WEIGHT)
            return false;
    }
    return true;
}

/* Rust's older names are also valid C++ names, so Rust goes first. */
static bool demangle_any(const char *name, struct output *output)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return false;
    if ((name[1] == 'Z' || is_light_rust(name + 2)) &&
        rust_demangle_callback(name, DMGL_NO_OPTS, collect, output))
        return true;
    output->size = 0;
    return demangle_cxx(name, output);
}

void demangle(const char *name, size_t length, struct buffer *text)
{
    char mangled[DEMANGLE_MAX_NAME + 1] = "";
    size_t kept = MIN_OF(length, (size_t)DEMANGLE_MAX_NAME);
    memcpy(mangled, name, kept);
    struct output output = {.size = 0};
    if (kept == length && demangle_any(mangled, &output))
        buffer_add(text, output.text, output.size);
    else
        buffer_add(text, mangled, kept);
}
