/*
 * A mangled name may refer back to its own parts, so a few hundred bytes can stand for terabytes
 * of text, and libiberty has no way to be told to stop. A C++ name is therefore weighed first, and
 * stays mangled if it is too heavy. A Rust name is parsed as it is printed, so wiping it ends that.
 */
#include "symbolize/demangle.h"

#include "base/escape.h"

#include <ctype.h>
/* Debian keeps the header in a directory of its own, and Fedora and RHEL do not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#include <stdint.h>
#include <stdlib.h>

enum {
    CXX_OPTIONS = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP,
    MAX_CXX_PARTS = 100000,
};

struct output {
    char mangled[DEMANGLE_MAX_NAME + 1];
    char text[DEMANGLE_MAX_NAME + 1]; /* the last byte shows whether a character is cut */
    size_t size;
};

static void collect(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    size = MIN_OF(size, sizeof output->text - output->size);
    if (size > 0)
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

/* "FG" or "DG", base-62 digits and "_" declare that many lifetimes, and each is printed. */
static bool has_huge_binder(const char *name)
{
    for (const char *at = name + 1; (at = strchr(at, 'G')); at++) {
        size_t digits = 0;
        while (isalnum((unsigned char)at[1 + digits]))
            digits++;
        if ((at[-1] == 'F' || at[-1] == 'D') && digits > 1 && at[1 + digits] == '_')
            return true;
    }
    return false;
}

static void collect_rust(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    collect(piece, size, output);
    if (output->size == sizeof output->text)
        memset(output->mangled, 0, sizeof output->mangled);
}

static bool demangle_rust(struct output *output)
{
    if (output->mangled[1] == 'R' && has_huge_binder(output->mangled))
        return false;
    return rust_demangle_callback(output->mangled, DMGL_NO_OPTS, collect_rust, output) ||
           output->size == sizeof output->text;
}

/* Rust's older names are also valid C++ names, so Rust goes first. */
static bool demangle_any(struct output *output)
{
    const char *name = output->mangled;
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return false;
    if (demangle_rust(output))
        return true;
    output->size = 0;
    return demangle_cxx(name, output);
}

static void add_cut(struct buffer *text, const char *name, size_t length)
{
    buffer_add(text, name, utf8_cut(name, length, DEMANGLE_MAX_NAME));
}

void demangle(const char *name, size_t length, struct buffer *text)
{
    size_t kept = MIN_OF(length, (size_t)DEMANGLE_MAX_NAME);
    struct output output = {.size = 0};
    memcpy(output.mangled, name, kept);
    if (kept == length && demangle_any(&output))
        add_cut(text, output.text, output.size);
    else
        add_cut(text, name, length);
}
