/*
 * Works out, in terms that the kernel side can compute, the addresses that the program will read.
 * The analyzer looks recorded memory up by its address, so copying too much is harmless. Where the
 * kernel side cannot tell which of several addresses the program will use, it copies from all.
 *
 * A variable has only one shadow, its copy in the kernel, so there the kernel side must choose. It
 * carries out each assignment that may happen, except that it does not clear a variable unless it
 * is sure. If it chose wrongly, the analyzer finds nothing at the true address, and counts the
 * memory as not taken.
 */
#include "record/plan/resolve.h"

#include <stdio.h>

#include "record/bpf/frame.h"
#include "record/plan/code.h"

enum {
    MOST_VALUES = 32,
};

struct resolver {
    struct plan *plan;
    enum demand demand;
    bool is_single;
    struct arena arena;
    struct map known; /* from a term to its struct values */
    const struct term *culprit;
    bool has_too_many;
};

struct values {
    const struct term *items[MOST_VALUES];
    size_t count;
};

bool resolve_refuse(const struct d_node *node, struct error *error, const char *format, ...)
{
    char reason[ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct buffer text = {0};
    d_location_quote(node->where, &text);
    d_error_begin(error, node->where, NULL, "cannot record %.200s: %s", buffer_text(&text), reason);
    buffer_free(&text);
    return false;
}

static void demand(struct resolver *r, const struct d_variable *variable)
{
    struct plan *plan = r->plan;
    struct shadow *shadow = plan_shadow(plan, variable);
    if (shadow->demand >= r->demand)
        return;
    if (shadow->demand == DEMAND_NONE) {
        shadow->is_in_thread = variable->storage == D_THREAD && variable->key_count == 0 &&
                               plan->thread_slots < SAVED_COUNT;
        shadow->slot = shadow->is_in_thread ? plan->thread_slots++ : 0;
        plan->has_mapped_shadows |= !shadow->is_in_thread;
    }
    shadow->demand = r->demand;
    plan->has_new_demand = true;
}

static bool add_value(struct resolver *r, struct values *values, const struct term *value)
{
    for (size_t i = 0; i < values->count; i++) {
        if (values->items[i] == value)
            return true;
    }
    if (values->count == MOST_VALUES) {
        r->has_too_many = true;
        return false;
    }
    values->items[values->count++] = value;
    return true;
}

/*
 * Whether the kernel side cannot decide a test: it depends on more than computable terms, marks,
 * and the clause not having faulted.
 */
static bool is_opaque(const struct term *test)
{
    while (test->kind == TERM_AND && term_is_survival(test->children[1]))
        test = test->children[0];
    return !term_is_survival(test) && !term_has_only(test, TERMS_COMPUTABLE);
}

static const struct values *values_of(struct resolver *r, const struct term *term);

/* The same kind of term with each combination of its children's values, from `index` on. */
static bool combine(struct resolver *r, const struct term *term, struct term *shape, size_t index,
                    struct values *values)
{
    if (index == COUNT_OF(term->children) || !term->children[index])
        return add_value(r, values, term_make(r->plan->terms, *shape));
    const struct values *choices = values_of(r, term->children[index]);
    for (size_t i = 0; choices && i < choices->count; i++) {
        shape->children[index] = choices->items[i];
        if (!combine(r, term, shape, index + 1, values))
            return false;
    }
    return choices != NULL;
}

static bool add_all(struct resolver *r, struct values *values, const struct values *more)
{
    for (size_t i = 0; more && i < more->count; i++) {
        if (!add_value(r, values, more->items[i]))
            return false;
    }
    return more != NULL;
}

static bool choose(struct resolver *r, const struct term *choice, struct values *values)
{
    const struct term *test = choice->children[0];
    const struct values *then = values_of(r, choice->children[1]);
    const struct values *otherwise = then ? values_of(r, choice->children[2]) : NULL;
    if (!otherwise)
        return false;
    if (then->count == 1 && otherwise->count == 1 &&
        (code_is_exact(test) || (r->is_single && !is_opaque(test)))) {
        if (!code_is_exact(test))
            test = slice_guard(r->plan->slicer, &code_plain_limits, test);
        return add_value(r, values,
                         term_choice(r->plan->terms, test, then->items[0], otherwise->items[0]));
    }
    return add_all(r, values, then) && add_all(r, values, otherwise);
}

static bool find_values(struct resolver *r, const struct term *term, struct values *values)
{
    struct term shape = *term;
    switch (term->kind) {
    case TERM_UNSET:
        return true;
    case TERM_OWN:
        return add_value(r, values, term_constant(r->plan->terms, 0));
    case TERM_BLOCK:
    case TERM_UNKNOWN:
        r->culprit = term;
        return false;
    case TERM_CHOICE:
        return choose(r, term, values);
    case TERM_VARIABLE:
        demand(r, term->variable);
        return combine(r, term, &shape, 0, values);
    default:
        return combine(r, term, &shape, 0, values);
    }
}

static const struct values *values_of(struct resolver *r, const struct term *term)
{
    struct map_entry *entry = map_find(&r->known, (uintptr_t)term);
    if (entry)
        return entry->pointer;
    struct values *values = ARENA_NEW(&r->arena, struct values);
    if (!values || !find_values(r, term, values))
        return NULL;
    entry = map_insert(&r->known, (uintptr_t)term);
    if (entry)
        entry->pointer = values;
    return entry ? values : NULL;
}

static void resolver_free(struct resolver *r)
{
    map_free(&r->known);
    arena_free(&r->arena);
}

static bool explain(const struct resolver *r, const struct d_node *node, const char *subject,
                    struct error *error)
{
    if (r->has_too_many)
        return resolve_refuse(node, error, "%s turns on tests that only the analyzer can make",
                              subject);
    if (!r->culprit)
        return error_no_memory(error);
    if (!r->culprit->node)
        return resolve_refuse(node, error, "%s is too complex", subject);
    struct buffer text = {0};
    d_location_quote(r->culprit->node->where, &text);
    resolve_refuse(node, error, "%s depends on %.200s, which only the analyzer can work out",
                   subject, buffer_text(&text));
    buffer_free(&text);
    return error_hint(error, "compute it from arguments, memory, and variables that hold those");
}

static bool list_values(struct resolver *r, const struct term *term, struct term_list *list)
{
    *list = (struct term_list){0};
    const struct values *values = term ? values_of(r, term) : NULL;
    if (!values)
        return !term;
    list->items = arena_copy(&r->plan->arena, values->items, values->count * sizeof(void *));
    list->count = values->count;
    return list->items != NULL;
}

/* Notes that a code address will print as a number. A stack's frames have their names anyway. */
static void note_nameless(struct resolver *r, const struct d_node *node)
{
    const struct d_node *cause = r->culprit ? r->culprit->node : NULL;
    if (cause && cause->kind == D_NODE_BUILTIN &&
        (cause->builtin == D_VAR_CALLER || cause->builtin == D_VAR_UCALLER))
        return;
    struct map_entry *entry = map_insert(&r->plan->noted, (uintptr_t)node);
    if (!entry || entry->number++ > 0)
        return;
    struct buffer text = {0};
    d_location_describe(node->where, &text);
    buffer_add_string(&text, ": ");
    d_location_quote(node->where, &text);
    note(r->plan->notes, "%s is an address that only the analyzer can work out, so %s",
         buffer_text(&text), "the name of the code there may be missing");
    buffer_free(&text);
}

bool resolve_need(struct plan *plan, const struct slice_need *need, struct term_list *addresses,
                  struct term_list *sizes, struct error *error)
{
    bool is_symbol = need->kind == NEED_USER_SYMBOL || need->kind == NEED_KERNEL_SYMBOL;
    struct resolver r = {.plan = plan, .demand = is_symbol ? DEMAND_WISHED : DEMAND_NEEDED};
    bool ok = true;
    *sizes = (struct term_list){0};
    if (list_values(&r, need->address, addresses))
        ok = list_values(&r, need->size, sizes) || explain(&r, need->node, "its size", error);
    else if (is_symbol)
        note_nameless(&r, need->node);
    else
        ok = explain(&r, need->node, need->kind == NEED_FILE ? "its descriptor" : "its address",
                     error);
    resolver_free(&r);
    return ok;
}

/*
 * Whether an earlier store at this probe gives the same place another value. If the kernel side
 * cannot tell which of the two happens, the shadow may end up with the wrong one.
 */
static bool has_rival(const struct slice *slice, const struct slice_store *store)
{
    for (const struct slice_store *other = slice->stores; other < store; other++) {
        if (other->place == store->place && other->value != store->value &&
            !term_is(other->value, 0))
            return true;
    }
    return false;
}

static bool find_saving(struct resolver *r, const struct slice *slice,
                        const struct slice_store *store, struct saving *saving)
{
    const struct values *places = values_of(r, store->place);
    const struct values *values = places ? values_of(r, store->value) : NULL;
    if (!values)
        return false;
    r->has_too_many = places->count > 1 || values->count > 1 ||
                      (is_opaque(store->path) && has_rival(slice, store));
    if (!r->has_too_many && places->count == 1 && values->count == 1)
        *saving = (struct saving){places->items[0], values->items[0], store->path};
    return !r->has_too_many;
}

bool resolve_store(struct plan *plan, const struct slice *slice, const struct slice_store *store,
                   struct saving *saving, struct error *error)
{
    *saving = (struct saving){0};
    enum demand level = plan_shadow(plan, store->place->variable)->demand;
    if (level == DEMAND_NONE || (term_is(store->value, 0) && !code_is_exact(store->path)))
        return true;
    struct resolver r = {.plan = plan, .demand = level, .is_single = true};
    bool ok = find_saving(&r, slice, store, saving);
    if (!ok && level == DEMAND_WISHED)
        note_nameless(&r, store->node);
    else if (!ok)
        explain(&r, store->node, "the program reads memory or fds[] through it, and its value",
                error);
    resolver_free(&r);
    return ok || level == DEMAND_WISHED;
}

static bool demand_for_needs(struct plan *plan, const struct slice *slice, struct error *error)
{
    for (const struct slice_need *need = slice->needs; need < slice->needs + slice->need_count;
         need++) {
        struct term_list addresses, sizes;
        plan->has_vtimestamp |= need->kind == NEED_VTIMESTAMP;
        if (!resolve_need(plan, need, &addresses, &sizes, error))
            return false;
    }
    return true;
}

static bool demand_at(struct plan *plan, struct slice_probe probe, struct error *error)
{
    struct slice slice;
    if (!slice_at(plan->slicer, &probe, &slice, error) || !demand_for_needs(plan, &slice, error))
        return false;
    for (size_t i = 0; i < slice.store_count; i++) {
        struct saving saving;
        if (!resolve_store(plan, &slice, &slice.stores[i], &saving, error))
            return false;
    }
    return true;
}

static bool is_fixed(const struct term *term)
{
    return term_has_only(term, TERM_BIT(TERM_CONSTANT) | TERM_BIT(TERM_SYMBOL) |
                                   TERM_BIT(TERM_STRING) | TERM_BIT(TERM_KEYS));
}

/*
 * BEGIN, END, ERROR and tick run only in the analyzer, so their stores cannot update a shadow.
 * Constants that BEGIN assigns become the shadows' first values; other stores that matter are
 * refused.
 */
static bool check_own_store(struct plan *plan, const struct slice_probe *probe,
                            const struct slice *slice, const struct slice_store *store,
                            struct error *error)
{
    const struct d_variable *variable = store->place->variable;
    if (variable->storage != D_GLOBAL || plan_shadow(plan, variable)->demand != DEMAND_NEEDED ||
        term_is(store->value, 0))
        return true;
    struct saving saving;
    if (!resolve_store(plan, slice, store, &saving, error))
        return false;
    if (!saving.place || strcmp(probe->name, "END") == 0)
        return true;
    const struct term *keys = saving.place->children[0];
    if (strcmp(probe->name, "BEGIN") == 0 && is_fixed(saving.value) && (!keys || is_fixed(keys)))
        return VECTOR_PUSH(&plan->first_savings, saving) || error_no_memory(error);
    resolve_refuse(store->node, error,
                   "the program reads memory or fds[] through it, and %s runs only in the analyzer",
                   probe->name);
    return error_hint(error, "use a this-> variable, or give it a constant in BEGIN");
}

static bool check_own_need(struct plan *plan, const struct slice_probe *probe,
                           const struct slice_need *need, struct error *error)
{
    if (need->kind != NEED_USER_MEMORY && need->kind != NEED_FILE &&
        need->kind != NEED_KERNEL_MEMORY)
        return true;
    if (strcmp(probe->name, "ERROR") == 0)
        return resolve_refuse(need->node, error, "only the analyzer knows when ERROR fires");
    if (need->kind != NEED_KERNEL_MEMORY)
        return resolve_refuse(need->node, error, "%s fires in no process", probe->name);
    struct term_list addresses, sizes;
    return resolve_need(plan, need, &addresses, &sizes, error);
}

static bool check_own_probe(struct plan *plan, const struct slice_probe *probe, struct error *error)
{
    struct slice slice;
    if (!slice_at(plan->slicer, probe, &slice, error))
        return false;
    for (size_t i = 0; i < slice.need_count; i++) {
        if (!check_own_need(plan, probe, &slice.needs[i], error))
            return false;
    }
    for (size_t i = 0; i < slice.store_count; i++) {
        if (!check_own_store(plan, probe, &slice, &slice.stores[i], error))
            return false;
    }
    return true;
}

bool resolve_demands(struct plan *plan, const struct probe_list *probes, struct error *error)
{
    bool ok = true;
    do {
        plan->has_new_demand = false;
        VECTOR_EACH(probe, probes)
            ok = ok && demand_at(plan, slice_probe_of(*probe), error);
        VECTOR_EACH(probe, &plan->selection->future_probes)
            ok = ok && demand_at(plan, *probe, error);
        plan->first_savings.count = 0;
        VECTOR_EACH(probe, &plan->selection->own_probes)
            ok = ok && check_own_probe(plan, &probe->names, error);
    } while (ok && plan->has_new_demand);
    return ok;
}
