/*
 * A uprobe group is the uprobes that run one BPF program. They are all in one file, and serve
 * either one process or every process.
 */
#include "record/providers/user/state.h"

#include "base/units.h"
#include "record/bpf/facts.h"
#include "record/bpf/frame.h"

static const uint64_t single_detach_time = 100 * NS_PER_MS;

struct uprobe_group {
    struct user_state *state;
    struct site *site;
    struct module *module;
    uint32_t pid; /* 0 if it is shared */
    struct interner recipes;
    uint32_t weight;
    VECTOR(struct uprobe) uprobes;
    const struct point *anchor;
    struct uprobe_links links; /* to the file as a whole */
};

bool user_attaches_by_file(const struct user_state *state)
{
    const struct scope_options *scope = state->context->scope;
    return !state->is_particular && (scope->is_by_file || (!scope->is_tree && !scope->cgroup));
}

/*
 * The program checks the pid itself. Older kernels filter uprobes by address space, and a child of
 * vfork() runs in its parent's.
 */
static void emit_arguments(struct emitter *e)
{
    const struct uprobe_group *group = e->site->state;
    if (group->pid != 0) {
        emit_move(e, R1, REG_TASK);
        emit_pid(e);
        emit_exit_if_constant(e, BPF_JNE, R0, (int32_t)group->pid);
    }
    emit_recipes(e, &group->recipes);
}

static bool is_bulk(const struct site *site)
{
    return site->kind->attach_type == UPROBES_IN_BULK;
}

static bool link_group(struct uprobe_group *group, uint32_t pid, struct uprobe_links *links,
                       struct error *error)
{
    const struct machine *machine = group->state->machine;
    if ((machine && machine->is_stopped) || (pid != 0 && process_is_gone(pid)))
        return true;
    struct uprobe_request request = {group->site->program_fd,
                                     elf_file_fd(binary_file(group->module->binary)), pid,
                                     is_bulk(group->site)};
    return uprobes_attach(&request, group->uprobes.items, group->uprobes.count, links, error);
}

bool user_link_process(struct user_state *state, struct process *process, struct error *error)
{
    VECTOR_EACH(use, &process->uses) {
        while (process->is_in_scope && use->linked_groups < use->module->shared_groups.count) {
            struct uprobe_group *group = use->module->shared_groups.items[use->linked_groups++];
            VECTOR_EACH(route, &group->site->routes)
                if (!process_probes_announce(state, route->enabling, process->pid))
                    return error_no_memory(error);
            if (!link_group(group, process->pid, &process->links, error))
                return false;
        }
    }
    return true;
}

static bool link_shared(struct uprobe_group *group, struct error *error)
{
    struct user_state *state = group->state;
    if (user_attaches_by_file(state))
        return link_group(group, 0, &group->links, error);
    if (!VECTOR_PUSH(&group->module->shared_groups, group))
        return error_no_memory(error);
    for (struct map_entry *at = NULL; (at = map_next(&state->processes, at));)
        if (!user_link_process(state, at->pointer, error))
            return false;
    return true;
}

/*
 * Hides each probe for which the kernel refused a uprobe. With only some of its points, the probe
 * would undercount.
 */
static bool drop_refused(struct uprobe_group *group, struct error *error)
{
    const struct probe *first = NULL;
    size_t count = 0;
    VECTOR_EACH(uprobe, &group->uprobes) {
        size_t key = uprobe->cookie & COOKIE_MOST_KEYS;
        if (!uprobe->is_refused || key == COOKIE_MOST_KEYS)
            continue;
        struct enabling *enabling = (struct enabling *)group->site->routes.items[key].enabling;
        count += !enabling->is_hidden;
        enabling->is_hidden = true;
        first = first ? first : enabling->probe;
    }
    if (!first)
        return true;
    if (count == group->site->routes.count && !group->state->machine)
        return error_set(error, "the kernel will not place a uprobe at %.200s:%s", first->function,
                         first->name);
    note(group->state->context->notes,
         "left out %zu probe%s that the kernel will not attach: %.200s:%s%s", count,
         count == 1 ? "" : "s", first->function, first->name, count == 1 ? "" : " ...");
    return true;
}

static bool attach(struct site *site, struct machine *machine, struct error *error)
{
    (void)machine;
    struct uprobe_group *group = site->state;
    if (is_bulk(site) && !uprobes_bulk_is_sound(site->program_fd))
        return error_set(error, "this kernel cannot attach uprobes in bulk");
    struct process *process = process_find(group->state, group->pid);
    bool ok = group->pid == 0 ? link_shared(group, error)
                              : !process || link_group(group, group->pid, &process->links, error);
    if ((ok && drop_refused(group, error)) || user_excuse(group->state, error))
        return true;
    /* The kernel has taken this kind of program, so another kind would fare no better. */
    site->is_past_fallback = true;
    return false;
}

static bool is_obsolete(const struct site *site)
{
    const struct uprobe_group *group = site->state;
    return group->pid != 0 && process_is_gone(group->pid);
}

static void detach(struct site *site)
{
    struct uprobe_group *group = site->state;
    if (!group)
        return;
    uprobes_detach(&group->state->closer, &group->links);
    interner_free(&group->recipes);
    VECTOR_FREE(&group->uprobes);
}

#define UPROBE_KIND(type, sleeps, next)                                                    \
    {                                                                                      \
        .program_type = BPF_PROG_TYPE_KPROBE, .attach_type = (enum bpf_attach_type)(type), \
        .may_sleep = (sleeps), .emit_arguments = emit_arguments, .attach = attach,         \
        .is_obsolete = is_obsolete, .fallback = (next), .detach = detach                   \
    }

static const struct site_kind wakeful_kind = UPROBE_KIND(0, false, NULL);
static const struct site_kind single_kind = UPROBE_KIND(0, true, &wakeful_kind);
static const struct site_kind bulk_kind = UPROBE_KIND(UPROBES_IN_BULK, true, &single_kind);

static uint32_t owner_of(const struct enabling *enabling)
{
    return enabling->find_process_probe ? 0 : (uint32_t)enabling->probe->key;
}

static const struct spot *spot_of(const struct enabling *enabling)
{
    return enabling->probe->data;
}

static struct uprobe_group *open_group(struct user_state *state, const struct enabling *enabling,
                                       struct sites *sites, struct error *error)
{
    int64_t value;
    bool has_bulk = kernel_types_enumerator(sites->kernel, "BPF_TRACE_UPROBE_MULTI", &value);
    struct site *site = sites_add(sites, has_bulk ? &bulk_kind : &single_kind, "uprobes", error);
    struct uprobe_group *group = site ? ARENA_NEW(sites->arena, struct uprobe_group) : NULL;
    if (!group) {
        error_begin_no_memory(error);
        return NULL;
    }
    *group =
        (struct uprobe_group){state, site, spot_of(enabling)->module, .pid = owner_of(enabling)};
    site->state = group;
    site->is_kept_by_links = group->pid != 0;
    return group;
}

static uint16_t touched_arguments(const struct enabling *enabling)
{
    uint32_t touched = 0;
    for (uint32_t i = 0; i < enabling->fact_count; i++) {
        const struct capture_field *field = &enabling->facts[i].field;
        if (field->kind == FIELD_USER_MEMORY &&
            field->address_field < enabling->probe->argument_count)
            touched |= 1U << field->address_field;
    }
    return (uint16_t)touched;
}

static bool add_point(struct uprobe_group *group, const struct point *point, uint32_t key,
                      uint16_t touched)
{
    struct recipe recipe = *point->recipe;
    recipe.touched = touched;
    size_t known = group->recipes.entries.count;
    uint32_t number = interner_add(&group->recipes, &recipe, sizeof recipe);
    if (number == known)
        group->weight += recipe_weight(&recipe);
    return number != INTERNER_NONE &&
           VECTOR_PUSH(&group->uprobes,
                       (struct uprobe){point->offset, point->semaphore,
                                       .cookie = point_cookie(key, number, point->label)});
}

static bool add_anchor(struct uprobe_group *group, const struct point *anchor)
{
    if (!anchor || group->anchor)
        return true;
    group->anchor = anchor;
    return VECTOR_PUSH(&group->uprobes,
                       (struct uprobe){anchor->offset, anchor->semaphore,
                                       .cookie = point_cookie(COOKIE_MOST_KEYS, 0, 0)});
}

static bool add_route(struct uprobe_group *group, const struct enabling *enabling,
                      struct error *error)
{
    struct site_route route = {(uint32_t)group->site->routes.count, .enabling = enabling};
    return site_add_route(group->site, route, error) &&
           (add_anchor(group, spot_of(enabling)->anchor) || error_no_memory(error));
}

static bool fits(const struct uprobe_group *group, const struct enabling *enabling)
{
    return group && group->module == spot_of(enabling)->module &&
           group->pid == owner_of(enabling) && group->weight < RECIPES_MOST_WEIGHT;
}

/*
 * `*current` is the group being filled. When it is full, the probe's remaining points go into a new
 * one.
 */
static bool add_enabling(struct user_state *state, struct uprobe_group **current,
                         const struct enabling *enabling, struct sites *sites, struct error *error)
{
    const struct spot *spot = spot_of(enabling);
    if (spot->unreadable)
        note(state->context->notes,
             "%s:%s: of the arguments %.200s, those that cannot be located are left out",
             enabling->probe->provider, spot->name, spot->unreadable);
    for (uint32_t i = 0; i < spot->point_count; i++) {
        bool is_full = !fits(*current, enabling);
        if (is_full && !(*current = open_group(state, enabling, sites, error)))
            return false;
        if ((is_full || i == 0) && !add_route(*current, enabling, error))
            return false;
        uint32_t key = (uint32_t)(*current)->site->routes.count - 1;
        if (!add_point(*current, &spot->points[i], key, touched_arguments(enabling)))
            return error_no_memory(error);
    }
    return true;
}

static bool name_site(struct site *site, struct arena *arena)
{
    const struct uprobe_group *group = site->state;
    size_t count = group->uprobes.count;
    struct buffer name = {0};
    buffer_printf(&name, "%zu uprobe%s in %s, for ", count, count == 1 ? "" : "s",
                  group->module->name);
    if (group->pid != 0)
        buffer_printf(&name, "pid %u", group->pid);
    else
        buffer_add_string(&name, user_attaches_by_file(group->state) ? "every process that maps it"
                                                                     : "each process in the scope");
    if (!is_bulk(site))
        buffer_printf(&name, " (this kernel takes about %s to remove them)",
                      units_duration_text(count * single_detach_time).text);
    site->name = name.failed ? NULL : arena_string(arena, buffer_text(&name));
    buffer_free(&name);
    return site->name != NULL;
}

static int by_group(const void *left, const void *right)
{
    const struct enabling *a = *(struct enabling *const *)left;
    const struct enabling *b = *(struct enabling *const *)right;
    const struct module *first = spot_of(a)->module, *second = spot_of(b)->module;
    if (owner_of(a) != owner_of(b))
        return COMPARE(owner_of(a), owner_of(b));
    if (first == second)
        return COMPARE(a->probe->id, b->probe->id);
    int order = strcmp(first->name, second->name);
    return order ? order : COMPARE((uintptr_t)first, (uintptr_t)second);
}

bool user_place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                struct sites *sites, struct error *error)
{
    struct user_state *state = context->state;
    VECTOR(struct enabling *) placed = {0};
    bool ok = VECTOR_RESERVE(&placed, count);
    for (size_t i = 0; ok && i < count; i++) {
        bool is_shared = spot_of(enablings[i])->is_static && !state->is_particular;
        ok = !is_shared || process_probes_share(state, enablings[i]);
        if (!is_shared || enablings[i]->find_process_probe)
            placed.items[placed.count++] = enablings[i];
    }
    ok = ok || error_no_memory(error);
    VECTOR_SORT(&placed, by_group);
    size_t first_site = sites->list.count;
    struct uprobe_group *group = NULL;
    VECTOR_EACH(enabling, &placed)
        ok = ok && add_enabling(state, &group, *enabling, sites, error);
    for (size_t i = first_site; ok && i < sites->list.count; i++)
        ok = name_site(sites->list.items[i], sites->arena) || error_no_memory(error);
    VECTOR_FREE(&placed);
    return ok;
}
