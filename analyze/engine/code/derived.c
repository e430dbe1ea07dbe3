/* The ops that carry derived facts from one event to a later one. binding.h says which and when. */
#include "analyze/engine/code/compile.h"
#include "analyze/engine/storage/recorded.h"

static void keep_paths(struct builder *builder)
{
    /* The arguments tell whether the call overwrites a path. */
    const struct capture_probe *probe = builder->probe;
    for (uint32_t i = 0; i < probe->argument_count; i++)
        if (probe->arguments[i].field != CAPTURE_NO_FIELD)
            capture_need_field(builder->need, probe->arguments[i].field);
    builder_need_memory(builder, FIELD_USER_MEMORY);
    builder_emit(builder, (struct op){.run = recorded_keep_paths});
}

static void forget_paths(struct builder *builder)
{
    builder_emit(builder, (struct op){.run = recorded_forget_paths});
}

static const struct {
    void (*keep)(struct builder *builder);   /* before the clauses of the source */
    void (*forget)(struct builder *builder); /* after the clauses of the target */
} carriers[DERIVATION_COUNT] = {
    [DERIVATION_ENTRY_PATHS] = {keep_paths, forget_paths},
};

void compile_derived_prologue(struct builder *builder)
{
    const struct d_program *program = builder->engine->program;
    for (enum derivation i = DERIVATION_NONE + 1; i < DERIVATION_COUNT; i++) {
        if (derivation_is_fed_by(i, program, builder->probe))
            carriers[i].keep(builder);
        if (derivation_is_read_at(i, program, builder->probe))
            builder->derivations |= 1U << i;
    }
}

void compile_derived_epilogue(struct builder *builder)
{
    for (enum derivation i = DERIVATION_NONE + 1; i < DERIVATION_COUNT; i++)
        if (builder->derivations & 1U << i)
            carriers[i].forget(builder);
}
