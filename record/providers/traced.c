#include "record/providers/traced.h"

#include <stdio.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"
#include "record/bpf/load.h"
#include "record/bpf/out_of_scope.h"
#include "record/providers/tasks.h"

enum {
    SLOT_OF_CURRENT = SLOT_COUNT
};

struct chain {
    const char *structure, *members;
};

/* The rows of one probe. */
struct rows {
    const struct traced_probe *first, *end;
};

struct fact_list {
    struct fact items[CAPTURE_MAX_FIELDS];
    uint32_t count;
};

struct draft {
    struct arena *arena;
    struct capture_argument arguments[TRACED_MAX_ARGUMENTS];
    uint32_t argument_count;
    struct fact_list facts, optional;
    bool failed;
};

void emit_tracepoint_argument(struct emitter *e, int to, int index)
{
    emit_load(e, 8, to, FP, FRAME_CONTEXT);
    emit_load(e, 8, to, to, 8 * index);
}

void emit_require_switch(struct emitter *e)
{
    emit_tracepoint_argument(e, R0, 0);
    emit_exit_if_constant(e, BPF_JEQ, R0, 0);
}

void emit_fill_slot(struct emitter *e, int slot, int from)
{
    emit_store(e, 8, FP, FRAME_SLOT(slot), from);
}

void emit_fill_slot_constant(struct emitter *e, int slot, int32_t value)
{
    emit_store_constant(e, 8, FP, FRAME_SLOT(slot), value);
}

void emit_member_source(struct emitter *e, int to, const struct fact *fact)
{
    if (fact->slot == SLOT_OF_CURRENT)
        emit_move(e, to, REG_TASK);
    else
        emit_load(e, 8, to, FP, FRAME_SLOT(fact->slot));
}

static void emit_chain(struct emitter *e, const struct fact *fact)
{
    const struct chain *chain = fact->data;
    emit_member_source(e, R0, fact);
    emit_member(e, R0, R0, chain->structure, chain->members);
}

static void add_fact(struct draft *draft, struct fact_list *list, struct fact fact)
{
    draft->failed |= !fact.field.name || list->count == COUNT_OF(list->items);
    if (!draft->failed)
        list->items[list->count++] = fact;
}

static struct fact member_fact(struct draft *draft, const struct translator *translator,
                               const struct member *member, const char *owner, uint32_t slot)
{
    struct fact fact = member->fact;
    fact.field.name = arena_printf(draft->arena, "%s->%s", owner, member->name);
    fact.slot = slot;
    if (!fact.emit) {
        struct chain chain = {translator->structure, fact.data};
        fact.emit = emit_chain;
        fact.data = arena_copy(draft->arena, &chain, sizeof chain);
        draft->failed |= !fact.data;
    }
    return fact;
}

bool traced_current_fact(struct arena *arena, const char *name, struct fact *fact)
{
    bool is_process = strncmp(name, "curps", strlen("curps")) == 0;
    const char *owner = is_process ? "curpsinfo" : "curlwpsinfo";
    const struct translator *translator = is_process ? &psinfo_translator : &lwpsinfo_translator;
    const char *arrow = strstr(name, "->");
    if (arrow != name + strlen(owner) || strncmp(name, owner, strlen(owner)) != 0)
        return false;
    for (size_t i = 0; i < translator->member_count; i++) {
        if (strcmp(translator->members[i].name, arrow + 2) != 0)
            continue;
        struct draft draft = {.arena = arena};
        *fact = member_fact(&draft, translator, &translator->members[i], owner, SLOT_OF_CURRENT);
        return !draft.failed && fact->field.name;
    }
    return false;
}

static void add_raw_argument(struct draft *draft, const struct traced_argument *argument)
{
    uint32_t index = draft->argument_count++;
    const char *type = argument->translator ? argument->translator->type : argument->type;
    struct fact fact = fact_of_slot(arena_printf(draft->arena, "arg%u", index), index);
    if (strchr(type, '*') || argument->text)
        fact.field.flags = FIELD_IS_KERNEL_ADDRESS;
    draft->arguments[index] = (struct capture_argument){type, index};
    add_fact(draft, &draft->facts, fact);
}

static void add_file(struct draft *draft, const struct translator *translator, const char *owner,
                     uint32_t slot)
{
    struct file_source source = {arena_printf(draft->arena, "%s->", owner), draft->facts.count,
                                 translator->emit_file, slot};
    struct fact facts[FILEINFO_FACT_COUNT];
    draft->failed |= !source.prefix || !fileinfo_facts(draft->arena, &source, facts);
    for (size_t i = 0; i < FILEINFO_FACT_COUNT && !draft->failed; i++) {
        for (size_t own = 0; own < translator->member_count; own++) {
            const struct member *member = &translator->members[own];
            if (strcmp(facts[i].field.name + strlen(source.prefix), member->name) == 0) {
                facts[i] = member_fact(draft, translator, member, owner, slot);
                break;
            }
        }
        add_fact(draft, &draft->facts, facts[i]);
    }
}

static void add_socket(struct draft *draft, const struct translator *translator, const char *owner,
                       uint32_t slot)
{
    struct file_source source = {arena_printf(draft->arena, "%s->", owner), draft->facts.count,
                                 translator->emit_file, slot};
    struct fact facts[SOCKINFO_FACT_COUNT];
    draft->failed |= !source.prefix || !sockinfo_facts(draft->arena, &source, facts);
    for (size_t i = 0; i < SOCKINFO_FACT_COUNT && !draft->failed; i++)
        add_fact(draft, &draft->facts, facts[i]);
}

static void add_translation(struct draft *draft, const struct traced_probe *row, uint32_t index)
{
    const struct traced_argument *argument = &row->arguments[index];
    char owner[16];
    snprintf(owner, sizeof owner, "args[%u]", index);
    if (argument->text) {
        struct fact fact = *argument->text;
        fact.field.name = arena_string(draft->arena, owner);
        fact.slot = index;
        add_fact(draft, &draft->facts, fact);
    }
    const struct translator *translator = argument->translator;
    if (translator && translator->emit_file) {
        add_file(draft, translator, owner, index);
        if (translator->has_socket)
            add_socket(draft, translator, owner, index);
        return;
    }
    for (size_t i = 0; translator && i < translator->member_count; i++) {
        const struct member *member = &translator->members[i];
        add_fact(draft, member->is_costly && row->is_hot ? &draft->optional : &draft->facts,
                 member_fact(draft, translator, member, owner, index));
    }
}

static void draft_probe(struct draft *draft, const struct traced_provider *provider,
                        const struct traced_probe *row)
{
    for (size_t i = 0; i < TRACED_MAX_ARGUMENTS; i++)
        if (row->arguments[i].type || row->arguments[i].translator)
            add_raw_argument(draft, &row->arguments[i]);
    for (uint32_t i = 0; i < draft->argument_count; i++)
        add_translation(draft, row, i);
    struct fact current = {0};
    if (provider->always_current) {
        traced_current_fact(draft->arena, provider->always_current, &current);
        add_fact(draft, &draft->facts, current);
    }
}

static const struct fact *keep_facts(struct arena *arena, const struct fact_list *list)
{
    return arena_copy(arena, list->items, list->count * sizeof *list->items);
}

static bool offer_rows(const struct traced_provider *provider, struct rows rows,
                       struct provider_context *context, struct error *error)
{
    struct arena *arena = context->arena;
    struct draft draft = {.arena = arena};
    draft_probe(&draft, provider, rows.first);
    struct probe probe = {
        .provider = provider->name,
        .module = "vmlinux",
        .function = "",
        .name = rows.first->name,
        .arguments = arena_copy(arena, draft.arguments, sizeof draft.arguments),
        .argument_count = draft.argument_count,
        .facts = keep_facts(arena, &draft.facts),
        .fact_count = draft.facts.count,
        .optional_fields = keep_facts(arena, &draft.optional),
        .optional_field_count = draft.optional.count,
        .is_elsewhere = rows.first->thread != 0,
        .data = arena_copy(arena, &rows, sizeof rows),
    };
    if (draft.failed || !probe.arguments || !probe.facts || !probe.optional_fields || !probe.data)
        return error_no_memory(error);
    return provider_offer(context, &probe, error);
}

bool traced_is_present(struct kernel_types *kernel, const struct traced_probe *row)
{
    struct error ignored;
    return !kernel || load_find_tracepoint(kernel, row->tracepoint, &ignored) != 0;
}

bool traced_offer(const struct traced_provider *provider, struct provider_context *context,
                  struct error *error)
{
    if (context->probes.count > 0)
        return true;
    const struct traced_probe *last = provider->rows + provider->row_count;
    for (struct rows rows = {provider->rows, provider->rows}; rows.first < last;
         rows.first = rows.end) {
        bool can_fire = false;
        for (; rows.end < last && strcmp(rows.end->name, rows.first->name) == 0; rows.end++)
            can_fire |= traced_is_present(context->kernel, rows.end);
        if (can_fire && !offer_rows(provider, rows, context, error))
            return false;
    }
    return true;
}

bool traced_offer_table(struct provider_context *context, const struct probe_pattern *pattern,
                        struct error *error)
{
    (void)pattern;
    return traced_offer(context->table, context, error);
}

void traced_emit_task(struct emitter *e)
{
    emit_load(e, 8, REG_TASK, R1, 8 * (e->site->thread - 1));
}

void traced_emit_arguments(struct emitter *e)
{
    const struct traced_probe *row = e->site->data;
    for (int i = 0; i < TRACED_MAX_ARGUMENTS; i++) {
        if (row->arguments[i].source == 0)
            continue;
        emit_load(e, 8, R0, R1, 8 * (row->arguments[i].source - 1));
        const char *type = row->arguments[i].type;
        if (type && strcmp(type, "int") == 0)
            emit_extend(e, R0, sizeof(int), true);
        emit_fill_slot(e, i, R0);
    }
    if (row->emit)
        row->emit(e);
    if (e->site->kind->has_actor) {
        emit_choose_actor(e, 0);
        if (row->detail)
            emit_fill_slot(e, (int)row->detail, R0);
    } else if (e->site->kind->meets_out_of_scope) {
        emit_hide_out_of_scope(e);
    }
    emit_constant(e, R0, 0);
}

static const struct site_kind own_thread_kind = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_RAW_TP,
    .emit_arguments = traced_emit_arguments,
};

static const struct site_kind other_thread_kind = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_RAW_TP,
    .emit_task = traced_emit_task,
    .emit_arguments = traced_emit_arguments,
};

static bool prepare_actor(struct site *site, struct machine *machine, struct error *error)
{
    (void)site;
    return interrupts_open(machine, error);
}

const struct site_kind traced_actor_kind = {
    .program_type = BPF_PROG_TYPE_TRACING,
    .attach_type = BPF_TRACE_RAW_TP,
    .emit_arguments = traced_emit_arguments,
    .meets_out_of_scope = true,
    .has_actor = true,
    .prepare = prepare_actor,
    .hooks = INTERRUPTS_HOOKS,
};

const struct traced_probe *traced_first_row(const struct probe *probe)
{
    return ((const struct rows *)probe->data)->first;
}

bool traced_place_row(const struct traced_probe *row, const struct enabling *enabling,
                      struct sites *sites, struct error *error)
{
    const struct site_kind *usual = row->thread ? &other_thread_kind : &own_thread_kind;
    struct site *site =
        sites_add_tracepoint(sites, row->kind ? row->kind : usual, row->tracepoint, error);
    if (!site)
        return false;
    site->data = row;
    site->thread = row->thread;
    site->is_fragile = row->is_fragile;
    site->glance = row->glance;
    return site_add_route(site, (struct site_route){.enabling = enabling}, error);
}

static void emit_not_taken(struct emitter *e, const struct fact *fact)
{
    (void)fact;
    emit_constant(e, R0, PAYLOAD_NOT_TAKEN);
}

/* The stacks at hand would be those of another thread. */
static void leave_out_stacks(struct enabling *enabling)
{
    for (uint32_t i = 0; i < enabling->fact_count; i++)
        if (enabling->facts[i].field.kind == FIELD_STACK)
            enabling->facts[i] = (struct fact){enabling->facts[i].field, .emit = emit_not_taken};
}

bool traced_place(struct provider_context *context, struct enabling *const *enablings, size_t count,
                  struct sites *sites, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct rows *rows = enablings[i]->probe->data;
        if (rows->first->thread && !rows->first->recalls_stacks)
            leave_out_stacks(enablings[i]);
        for (const struct traced_probe *row = rows->first; row < rows->end; row++)
            if (traced_is_present(context->kernel, row) &&
                !traced_place_row(row, enablings[i], sites, error))
                return false;
    }
    return true;
}
