#include "record/providers/typed.h"

#include <bpf/btf.h>

#include "record/bpf/facts.h"
#include "record/bpf/frame.h"

static const char *const argument_names[TYPED_MAX_ARGUMENTS] = {"arg0", "arg1", "arg2",  "arg3",
                                                                "arg4", "arg5", "arg6",  "arg7",
                                                                "arg8", "arg9", "arg10", "arg11"};

struct typed_state *typed_state(struct provider_context *context, struct error *error)
{
    if (!context->state && !(context->state = ARENA_NEW(context->arena, struct typed_state))) {
        error_begin_no_memory(error);
        return NULL;
    }
    struct typed_state *state = context->state;
    if (!state->modules)
        state->modules = kernel_modules_open(context->kernel, error);
    return state->modules ? state : NULL;
}

void typed_close(struct provider_context *context)
{
    struct typed_state *state = context->state;
    if (!state)
        return;
    kernel_modules_close(state->modules);
    map_free(&state->offered);
    map_free(&state->signatures);
}

static uint32_t list_types(struct typed_state *state, struct kernel_module *module,
                           const struct btf_type *prototype, enum signature_variant variant,
                           struct value_type *types)
{
    uint32_t count = 0;
    if (variant == SIGNATURE_RETURN) {
        types[count++] = (struct value_type){"int", sizeof(int), true, false};
        if (prototype->type != 0)
            types[count++] = kernel_module_type(state->modules, module, prototype->type);
        return count;
    }
    const struct btf_param *parameters = btf_params(prototype);
    /* A parameter without a type stands for "...". */
    for (uint32_t i = variant == SIGNATURE_TRACEPOINT;
         i < btf_vlen(prototype) && parameters[i].type != 0 && count < TYPED_MAX_ARGUMENTS; i++)
        types[count++] = kernel_module_type(state->modules, module, parameters[i].type);
    return count;
}

static struct signature *make_signature(struct arena *arena, const struct value_type *types,
                                        uint32_t count)
{
    struct signature made = {count, arena_copy(arena, types, count * sizeof *types),
                             arena_array(arena, count, sizeof *made.arguments),
                             arena_array(arena, count, sizeof *made.facts)};
    if (!made.types || !made.arguments || !made.facts)
        return NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (!types[i].name)
            return NULL;
        made.arguments[i] = (struct capture_argument){types[i].name, i};
        made.facts[i] = fact_of_slot(argument_names[i], i);
        /* The kernel often keeps an address in an unsigned long. */
        if (types[i].size == sizeof(void *) && !types[i].is_signed)
            made.facts[i].field.flags = FIELD_IS_KERNEL_ADDRESS;
    }
    return arena_copy(arena, &made, sizeof made);
}

static const struct signature *signature_of(struct provider_context *context,
                                            struct kernel_module *module, uint32_t prototype,
                                            enum signature_variant variant)
{
    struct typed_state *state = context->state;
    uint64_t key = (uint64_t)module->first_number << 32 | prototype << 2 | variant;
    struct map_entry *entry = map_insert(&state->signatures, key);
    if (entry && !entry->pointer) {
        struct value_type types[TYPED_MAX_ARGUMENTS];
        uint32_t count =
            list_types(state, module, btf__type_by_id(module->btf, prototype), variant, types);
        entry->pointer = make_signature(context->arena, types, count);
    }
    return entry ? entry->pointer : NULL;
}

bool typed_offer(struct provider_context *context, struct probe probe, struct typed_origin origin,
                 uint32_t prototype, enum signature_variant variant, struct error *error)
{
    const struct probe_lister *lister = context->lister;
    if (!lister || lister->wants_arguments) {
        if (!(origin.signature = signature_of(context, origin.module, prototype, variant)))
            return error_no_memory(error);
        probe.arguments = origin.signature->arguments;
        probe.facts = origin.signature->facts;
        probe.argument_count = probe.fact_count = origin.signature->count;
    }
    if (lister) {
        probe.id += context->first_id;
        lister->visit(lister->context, &probe);
        return true;
    }
    struct typed_state *state = context->state;
    struct map_entry *entry = map_insert(&state->offered, probe.id);
    if (!entry)
        return error_no_memory(error);
    if (entry->pointer) {
        ((struct typed_origin *)entry->pointer)->is_named |= origin.is_named;
        return true;
    }
    probe.data = entry->pointer = arena_copy(context->arena, &origin, sizeof origin);
    return probe.data ? provider_offer(context, &probe, error) : error_no_memory(error);
}

void emit_typed_slot(struct emitter *e, const struct signature *signature, uint32_t index)
{
    const struct value_type *type = &signature->types[index];
    if (type->size > 0)
        emit_extend(e, R0, type->size, type->is_signed);
    emit_store(e, 8, FP, FRAME_SLOT(index), R0);
}

bool typed_place(const struct site_kind *kind, struct enabling *enabling, size_t total,
                 struct sites *sites, struct error *error)
{
    const struct probe *probe = enabling->probe;
    const struct typed_origin *origin = probe->data;
    if (total > TYPED_MAX_PROBES) {
        error_begin(error, 0, "the program matches %zu %s probes, and the limit is %d", total,
                    probe->provider, TYPED_MAX_PROBES);
        return error_hint(error, "name the provider, and narrow the wildcard, as in fbt::vfs_*:");
    }
    const char *name =
        probe->function[0]
            ? arena_printf(sites->arena, "%s of kernel function %s", probe->name, probe->function)
            : arena_printf(sites->arena, "tracepoint %s", probe->name);
    struct site *site = sites_add(sites, kind, name, error);
    if (!site)
        return false;
    site->data = probe;
    site->is_fragile = true;
    site->is_optional = !origin->is_named;
    return site_add_route(site, (struct site_route){.enabling = enabling}, error);
}
