#include "record/plan/gather.h"

#include "base/units.h"
#include "format/probes.h"
#include "record/bpf/fileinfo.h"
#include "record/plan/resolve.h"
#include "record/plan/run_time.h"
#include "record/providers/traced.h"
#include "record/stacks/stacks.h"

enum {
    ALL_KERNEL_FRAMES = 127, /* the kernel's own limit */
    ALL_USER_FRAMES = 256,
    VARYING_ROOM = 96 * 1024, /* shared by the copies whose size varies */
};

static bool add_want(struct plan *plan, struct wants *wants, struct want want, struct error *error)
{
    /*
     * Merges equal wants. A list that is longer than a probe can hold will be refused, so the
     * search stops there.
     */
    for (size_t i = 0; i < MIN_OF(wants->list.count, CAPTURE_MAX_FIELDS); i++) {
        struct want *other = &wants->list.items[i];
        if (other->kind == want.kind && other->address == want.address &&
            other->size == want.size && other->is_text == want.is_text) {
            other->has_socket |= want.has_socket;
            other->frames = MAX_OF(other->frames, want.frames);
            other->guard = term_or(plan->terms, other->guard, want.guard);
            return true;
        }
    }
    return VECTOR_PUSH(&wants->list, want) || error_no_memory(error);
}

bool gather_need(struct plan *plan, struct wants *wants, const struct slice_need *need,
                 const struct term *guard, struct error *error)
{
    struct want want = {need->kind, need->node, .guard = guard, .frames = need->frames,
                        .is_text = need->is_text};
    if (need->kind == NEED_FACT || need->kind == NEED_THREAD)
        return true;
    want.has_socket = need->kind == NEED_FILE && sockinfo_has_member(need->node->text);
    if (!need->address) {
        if (want.frames == 0)
            want.frames = need->kind == NEED_STACK ? ALL_KERNEL_FRAMES : ALL_USER_FRAMES;
        return add_want(plan, wants, want, error);
    }
    struct term_list addresses, sizes;
    if (!resolve_need(plan, need, &addresses, &sizes, error))
        return false;
    for (size_t i = 0; i < addresses.count; i++) {
        want.address = addresses.items[i];
        if (need->kind != NEED_FILE && term_is_null_page(want.address))
            continue;
        for (size_t k = 0; k < (need->size ? sizes.count : 1); k++) {
            want.size = need->size ? sizes.items[k] : NULL;
            if (!add_want(plan, wants, want, error))
                return false;
        }
    }
    return true;
}

/*
 * The frames that --with takes. They serve programs that are not written yet, for which the default
 * of 20 would often be too few.
 */
static uint32_t extra_frames(const struct plan *plan, enum d_option option, uint32_t all)
{
    const struct d_options *options = &plan->program->options;
    return options->is_set[option] ? (uint32_t)MIN_OF(options->values[option], CAPTURE_MAX_FRAMES)
                                   : all;
}

bool gather_extras(struct plan *plan, struct wants *wants, const struct probe *probe,
                   struct error *error)
{
    const struct term *always = term_constant(plan->terms, 1);
    const struct {
        enum extra extra;
        enum slice_need_kind kind;
        uint32_t frames;
    } rows[] = {
        {WITH_STACK, NEED_STACK, extra_frames(plan, D_OPTION_STACKFRAMES, ALL_KERNEL_FRAMES)},
        {WITH_USER_STACK, NEED_USER_STACK,
         extra_frames(plan, D_OPTION_USTACKFRAMES, ALL_USER_FRAMES)},
        {WITH_VTIMESTAMP, NEED_VTIMESTAMP, 0},
    };
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(rows); i++) {
        const struct want want = {rows[i].kind, .guard = always, .frames = rows[i].frames};
        ok = !(plan->with & rows[i].extra) || add_want(plan, wants, want, error);
    }
    for (uint32_t i = 0; ok && (plan->with & WITH_FDS) && i < probe->argument_count; i++) {
        if (!(probe->descriptors >> i & 1))
            continue;
        const struct term *argument =
            term_make(plan->terms, (struct term){TERM_ARGUMENT, .value = i});
        const struct want want = {NEED_FILE, .address = term_wrap(plan->terms, argument, 4, true),
                                  .guard = always, .has_socket = true};
        ok = add_want(plan, wants, want, error);
    }
    return ok;
}

struct gathering {
    struct fields *fields;
    uint32_t varying_limit;
    uint32_t file_count;
    struct buffer *summary;
};

static bool has_field(const struct probe *probe, const char *name)
{
    for (uint32_t i = 0; i < probe->fact_count; i++) {
        if (strcmp(probe->facts[i].field.name, name) == 0)
            return true;
    }
    return false;
}

/* A probe's own facts are always recorded, and its optional fields when the program names them. */
bool gather_named_fact(struct fields *fields, const struct slice_need *need)
{
    const struct probe *probe = fields->probe;
    for (uint32_t i = 0; i < fields->count; i++)
        if (strcmp(fields->facts[i].field.name, need->name) == 0)
            return true;
    struct fact wanted = {0};
    for (uint32_t i = 0; i < probe->optional_field_count; i++)
        if (strcmp(probe->optional_fields[i].field.name, need->name) == 0)
            wanted = probe->optional_fields[i];
    if (!wanted.emit && !traced_current_fact(&fields->plan->arena, need->name, &wanted))
        return d_error_at(fields->error, need->node->where, "%s:%s:%s:%s cannot give %s on Linux",
                          probe->provider, probe->module, probe->function, probe->name, need->name);
    struct fact *fact = fields_add(fields, 1);
    if (fact)
        *fact = wanted;
    return fact != NULL;
}

static const char *quote(struct fields *fields, const struct d_node *node)
{
    struct buffer text = {0};
    d_location_quote(node->where, &text);
    return fields_keep_text(fields, &text);
}

static void end_line(struct gathering *g, const struct term *guard)
{
    if (!term_is(guard, 1)) {
        buffer_add_string(g->summary, ", where ");
        term_print(guard, g->summary);
    }
    buffer_add_char(g->summary, '\n');
}

static void add_stack(struct gathering *g, const struct want *want)
{
    bool is_user = want->kind == NEED_USER_STACK;
    struct fact fact = is_user ? stacks_user_fact(want->frames) : stacks_kernel_fact(want->frames);
    if (has_field(g->fields->probe, fact.field.name))
        return;
    /*
     * If the probe runs in another thread than its own, its provider takes the stack at another
     * probe, where the guard cannot be tested.
     */
    const struct term *guard =
        g->fields->probe->is_elsewhere ? term_constant(g->fields->plan->terms, 1) : want->guard;
    fields_add_guarded(g->fields, fact, guard);
    buffer_printf(g->summary, "the %s stack, up to %u frames", is_user ? "user" : "kernel",
                  fact.field.limit);
    end_line(g, guard);
}

static void add_run_time(struct gathering *g, const struct want *want)
{
    (void)want;
    g->fields->plan->has_vtimestamp = true;
    struct fact *fact = fields_add(g->fields, 1);
    if (fact)
        *fact = run_time_fact(&g->fields->plan->run_times_fd);
    buffer_add_string(g->summary, "vtimestamp\n");
}

/* Where the guard fails, the descriptor is -1, which is open in no process. */
static void add_file(struct gathering *g, const struct want *want)
{
    struct fields *fields = g->fields;
    struct plan *plan = fields->plan;
    const struct term *descriptor = term_choice(plan->terms, want->guard, want->address,
                                                term_constant(plan->terms, UINT64_MAX));
    uint32_t file = g->file_count++;
    const char *name = arena_string(&plan->arena, capture_file_field_name(file, NULL).text);
    struct file_source source = {
        .prefix = arena_string(&plan->arena, capture_file_field_name(file, "").text),
        .emit_file = emit_file_of_descriptor};
    if (!name || !source.prefix)
        fields_fail_no_memory(fields);
    source.slot = fields_add_value(fields, descriptor, name);
    source.first_field = fields->count;
    struct fact *facts = fields_add(fields, FILEINFO_FACT_COUNT);
    if (facts && !fileinfo_facts(&plan->arena, &source, facts))
        fields_fail_no_memory(fields);
    source.first_field = fields->count;
    facts = want->has_socket ? fields_add(fields, SOCKINFO_FACT_COUNT) : NULL;
    if (facts && !sockinfo_facts(&plan->arena, &source, facts))
        fields_fail_no_memory(fields);
    buffer_printf(g->summary, "the path, %sfilesystem, offset and flags of fds[",
                  want->has_socket ? "peer, " : "");
    if (want->node) {
        d_location_quote(want->node->children[0]->where, g->summary);
        buffer_add_char(g->summary, ']');
    } else {
        buffer_printf(g->summary, "arg%u]", (unsigned)want->address->children[0]->value);
    }
    end_line(g, want->guard);
}

static bool is_own_text(const struct probe *probe, const struct capture_field *wanted)
{
    for (uint32_t i = 0; i < probe->fact_count; i++) {
        const struct capture_field *field = &probe->facts[i].field;
        if (field->kind == wanted->kind && (field->flags & wanted->flags & FIELD_IS_TEXT) &&
            field->address_field == wanted->address_field && field->limit >= wanted->limit)
            return true;
    }
    return false;
}

static uint32_t memory_limit(const struct gathering *g, const struct want *want)
{
    uint64_t strsize = (uint64_t)g->fields->plan->program->options.values[D_OPTION_STRSIZE];
    uint64_t wanted = want->is_text ? strsize : g->varying_limit;
    if (want->size->kind == TERM_CONSTANT)
        wanted = want->size->value;
    return (uint32_t)MIN_OF(wanted, CAPTURE_MAX_BLOB - (uint64_t)want->is_text);
}

static void add_memory(struct gathering *g, const struct want *want)
{
    struct fields *fields = g->fields;
    bool is_user = want->kind == NEED_USER_MEMORY, is_fixed = want->size->kind == TERM_CONSTANT;
    uint32_t flags = is_user ? 0 : FIELD_IS_KERNEL_ADDRESS;
    struct capture_field field = {
        .name = quote(fields, want->node),
        .kind = is_user ? FIELD_USER_MEMORY : FIELD_KERNEL_MEMORY,
        .flags = want->is_text ? FIELD_IS_TEXT : 0,
        .address_field = fields_stage(fields, want->address, flags),
        .limit = memory_limit(g, want),
    };
    if (is_own_text(fields->probe, &field))
        return;
    fields_add_memory(fields, field, want->size, want->guard);
    buffer_printf(g->summary, "%s: %s%s of %s %s", field.name,
                  is_fixed && !want->is_text ? "" : "up to ", units_size_text(field.limit).text,
                  is_user ? "user" : "kernel", want->is_text ? "text" : "memory");
    end_line(g, want->guard);
}

static void add_symbol(struct gathering *g, const struct want *want)
{
    struct fields *fields = g->fields;
    bool is_user = want->kind == NEED_USER_SYMBOL;
    __typeof__(&stacks_finish_user_address) finish =
        is_user ? stacks_finish_user_address : stacks_finish_kernel_address;
    uint32_t field = fields_stage(fields, want->address, is_user ? 0 : FIELD_IS_KERNEL_ADDRESS);
    if (!fields->failed && fields->facts[field].finish && fields->facts[field].finish != finish) {
        uint32_t flags = fields->facts[field].field.flags;
        field = fields_add_value(fields, want->address, quote(fields, want->node));
        fields->facts[field].field.flags |= flags;
    }
    if (fields->failed)
        return;
    fields->facts[field].finish = finish;
    fields->facts[field].needs_stacks = true;
    buffer_printf(g->summary, "the name that %s gives\n", quote(fields, want->node));
}

static void (*const adders[])(struct gathering *, const struct want *) = {
    [NEED_STACK] = add_stack,         [NEED_USER_STACK] = add_stack,
    [NEED_VTIMESTAMP] = add_run_time, [NEED_FILE] = add_file,
    [NEED_USER_MEMORY] = add_memory,  [NEED_KERNEL_MEMORY] = add_memory,
    [NEED_USER_SYMBOL] = add_symbol,  [NEED_KERNEL_SYMBOL] = add_symbol,
};

void gather_fields(struct fields *fields, const struct wants *wants, struct buffer *summary)
{
    uint32_t varying = 0;
    VECTOR_EACH(want, &wants->list)
        varying += want->size && want->size->kind != TERM_CONSTANT && !want->is_text;
    struct gathering g = {fields, CAPTURE_MAX_BLOB, .summary = summary};
    while (g.varying_limit * (uint64_t)varying > VARYING_ROOM)
        g.varying_limit /= 2;
    VECTOR_EACH(want, &wants->list) {
        fields->cause = want->node;
        if (!fields->failed)
            adders[want->kind](&g, want);
    }
}
