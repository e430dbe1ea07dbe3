/*
 * Finds a read of memory that no recording can serve, because its address or size comes from a
 * value that only the analyzer can work out. A test may be such a value: the recorder then copies
 * for both outcomes.
 */
#include "base/map.h"
#include "dlang/slice/slice.h"
#include "dlang/slice/term.h"

struct search {
    struct map causes;    /* from a term to the node that makes it unknown, or NULL */
    struct map variables; /* likewise, for those that are given such a value */
    const struct d_node *read, *cause;
};

static const struct d_node *cause_of(struct search *search, const struct term *term)
{
    if (!term || term->kind == TERM_UNKNOWN)
        return term ? term->node : NULL;
    struct map_entry *entry = map_find(&search->causes, (uintptr_t)term);
    if (entry)
        return entry->pointer;
    entry = map_find(&search->variables, (uintptr_t)term->variable);
    const struct d_node *cause = entry && term->kind == TERM_VARIABLE ? entry->pointer : NULL;
    for (size_t i = term->kind == TERM_CHOICE; !cause && i < COUNT_OF(term->children); i++)
        cause = cause_of(search, term->children[i]);
    if ((entry = map_insert(&search->causes, (uintptr_t)term)))
        entry->pointer = (void *)cause;
    return cause;
}

static void search_slice(struct search *search, const struct slice *slice)
{
    for (size_t i = 0; i < slice->store_count; i++) {
        const struct d_node *cause = cause_of(search, slice->stores[i].value);
        struct map_entry *entry =
            cause ? map_insert(&search->variables, (uintptr_t)slice->stores[i].place->variable)
                  : NULL;
        if (entry)
            entry->pointer = (void *)cause;
    }
    for (size_t i = 0; !search->cause && i < slice->need_count; i++) {
        const struct slice_need *need = &slice->needs[i];
        if (need->kind != NEED_USER_MEMORY && need->kind != NEED_KERNEL_MEMORY &&
            need->kind != NEED_FILE)
            continue;
        search->read = need->node;
        search->cause = cause_of(search, need->address);
        if (!search->cause)
            search->cause = cause_of(search, need->size);
    }
}

static void search_program(struct search *search, struct slicer *slicer,
                           const struct d_program *program)
{
    for (uint32_t c = 0; c < program->clause_count; c++) {
        for (uint32_t d = 0; !search->cause && d < program->clauses[c].description_count; d++) {
            const struct d_description *like = &program->clauses[c].descriptions[d];
            const struct slice_probe probe = {.id = like->id,
                                              .provider = like->provider,
                                              .module = like->module,
                                              .function = like->function,
                                              .name = like->name};
            struct slice slice;
            struct error ignored;
            if (slice_at_any_like(slicer, &probe, &slice, &ignored))
                search_slice(search, &slice);
        }
    }
}

const struct d_node *slice_find_unrecordable(const struct d_program *program,
                                             const struct d_node **cause)
{
    struct search search = {0};
    struct error ignored;
    struct slicer *slicer = slicer_open(program, &ignored);
    if (!slicer)
        return NULL;
    /* A clause may read through a variable that a later one assigns, so repeat until stable. */
    for (size_t known = SIZE_MAX; !search.cause && known != search.variables.count;) {
        known = search.variables.count;
        search_program(&search, slicer, program);
        map_free(&search.causes);
    }
    map_free(&search.variables);
    slicer_close(slicer);
    *cause = search.cause;
    return search.cause ? search.read : NULL;
}
