#include "analyze/binding.h"

#include <string.h>

#define SYSTEM_CALL_ENTRY (PROBE_IS_SYSTEM_CALL | PROBE_IS_ENTRY)
#define SYSTEM_CALL_RETURN (PROBE_IS_SYSTEM_CALL | PROBE_IS_RETURN)

static bool is_path(const struct capture_field *field)
{
    return field->flags & FIELD_IS_PATH;
}

/* Each row carries a fact from an event to the same thread's next event at a partner probe. */
static const struct derivation_row {
    enum slice_need_kind supplies;
    uint32_t clause_need;                /* the enum d_need of clauses that may read it */
    uint32_t source_flags, target_flags; /* of the probes where it is recorded, and read */
    const char *target_name;             /* the target has all other names from the source */
    bool (*is_source_field)(const struct capture_field *field);
} derivations[DERIVATION_COUNT] = {
    [DERIVATION_ENTRY_PATHS] = {NEED_USER_MEMORY, D_NEEDS_USER_MEMORY, SYSTEM_CALL_ENTRY,
                                SYSTEM_CALL_RETURN, "return", is_path},
};

static enum derivation find_derivation(const struct capture_probe *probe, enum slice_need_kind need)
{
    for (enum derivation i = DERIVATION_NONE + 1; i < DERIVATION_COUNT; i++)
        if (derivations[i].supplies == need && capture_probe_is(probe, derivations[i].target_flags))
            return i;
    return DERIVATION_NONE;
}

/* The first recorded probe that has the flags, and is in the same function as `probe`. */
static const struct capture_probe *find_partner(const struct capture_reader *reader,
                                                const struct capture_probe *probe, uint32_t flags)
{
    for (uint32_t i = 0; i < capture_reader_probe_count(reader); i++) {
        const struct capture_probe *other = capture_reader_probe(reader, i);
        if (capture_probe_is(other, flags) && strcmp(other->function, probe->function) == 0)
            return other;
    }
    return NULL;
}

const struct capture_probe *binding_entry_of(const struct capture_reader *reader,
                                             const struct capture_probe *probe)
{
    return capture_probe_is(probe, SYSTEM_CALL_RETURN)
               ? find_partner(reader, probe, SYSTEM_CALL_ENTRY)
               : NULL;
}

bool derivation_is_recorded(enum derivation derivation, const struct capture_reader *reader,
                            const struct capture_probe *probe)
{
    const struct derivation_row *row = &derivations[derivation];
    const struct capture_probe *source = find_partner(reader, probe, row->source_flags);
    for (uint32_t i = 0; source && i < source->field_count; i++)
        if (row->is_source_field(&source->fields[i]))
            return true;
    return false;
}

/* Goes by names, as the target may be a probe that a pipe has not defined yet. */
static bool target_is_read(const struct derivation_row *row, const struct d_program *program,
                           const struct capture_probe *probe)
{
    struct slice_probe target = {.id = probe->id,
                                 .provider = probe->provider,
                                 .module = probe->module,
                                 .function = probe->function,
                                 .name = row->target_name};
    for (uint32_t i = 0; i < program->clause_count; i++)
        if ((program->clauses[i].needs & row->clause_need) &&
            slice_clause_matches(&program->clauses[i], &target))
            return true;
    return false;
}

bool derivation_is_read_at(enum derivation derivation, const struct d_program *program,
                           const struct capture_probe *probe)
{
    const struct derivation_row *row = &derivations[derivation];
    return capture_probe_is(probe, row->target_flags) && target_is_read(row, program, probe);
}

bool derivation_is_fed_by(enum derivation derivation, const struct d_program *program,
                          const struct capture_probe *probe)
{
    const struct derivation_row *row = &derivations[derivation];
    return capture_probe_is(probe, row->source_flags) && target_is_read(row, program, probe);
}

static struct binding bind_number(uint64_t number)
{
    return (struct binding){BINDING_CONSTANT, .number = number};
}

static struct binding bind_text(const char *text)
{
    return (struct binding){BINDING_CONSTANT, .text = text};
}

static struct binding bind_field_or_zero(uint32_t field)
{
    return field == CAPTURE_NO_FIELD
               ? bind_number(0)
               : (struct binding){BINDING_FIELD, .holds = FIELD_INTEGER, .field = field};
}

static struct binding bind_named(const struct capture_probe *probe, const char *name,
                                 enum capture_field_kind holds)
{
    uint32_t field = capture_find_field(probe, name, holds);
    return (struct binding){field == CAPTURE_NO_FIELD ? BINDING_ABSENT : BINDING_FIELD,
                            .name = name, .holds = holds, .field = field};
}

/* No recording could give the analyzer's own probes a stack or a CPU time, so none is missing. */
static struct binding bind_of_thread(const struct capture_probe *probe, const char *name,
                                     enum capture_field_kind holds)
{
    return capture_probe_is(probe, PROBE_IS_ANALYZERS) ? bind_number(0)
                                                       : bind_named(probe, name, holds);
}

/* A char array is recorded as its text. */
static enum capture_field_kind field_kind_for(const struct d_node *node)
{
    return !node || d_type_is_scalar(node->type) ? FIELD_INTEGER : FIELD_STRING;
}

static uint32_t find_descriptor(const struct capture_probe *probe, uint32_t file)
{
    return capture_find_field(probe, capture_file_field_name(file, NULL).text, FIELD_INTEGER);
}

uint32_t binding_files(const struct capture_probe *probe, const struct d_node *node,
                       struct file_binding files[BINDING_MAX_FILES])
{
    uint32_t count = 0;
    for (uint32_t file = 0; count < BINDING_MAX_FILES; file++) {
        uint32_t descriptor = find_descriptor(probe, file);
        if (descriptor == CAPTURE_NO_FIELD)
            break;
        uint32_t member = capture_find_field(probe, capture_file_field_name(file, node->text).text,
                                             field_kind_for(node));
        if (member != CAPTURE_NO_FIELD)
            files[count++] = (struct file_binding){descriptor, member};
    }
    return count;
}

static struct binding bind_file(const struct capture_probe *probe, const struct d_node *node)
{
    struct file_binding files[BINDING_MAX_FILES];
    bool has_files = node ? binding_files(probe, node, files) > 0
                          : find_descriptor(probe, 0) != CAPTURE_NO_FIELD;
    return (struct binding){has_files ? BINDING_BY_DESCRIPTOR : BINDING_ABSENT, .name = "fds",
                            .holds = field_kind_for(node)};
}

uint64_t binding_addressed_argument(enum slice_need_kind need, const struct d_node *node)
{
    if (need != NEED_USER_MEMORY || !node || node->child_count == 0)
        return BINDING_NO_ARGUMENT;
    const struct d_node *address = node->children[0];
    while (address->kind == D_NODE_CONVERT)
        address = address->children[0];
    return address->kind == D_NODE_ARGUMENT ? address->integer : BINDING_NO_ARGUMENT;
}

/* Memory that was copied from one argument is no answer for another. */
static bool may_hold_address(const struct capture_probe *probe, const struct capture_field *field,
                             uint64_t argument)
{
    bool is_of_another = false;
    for (uint32_t i = 0; argument != BINDING_NO_ARGUMENT && i < probe->argument_count; i++) {
        if (probe->arguments[i].field == field->address_field && i == argument)
            return true;
        is_of_another |= probe->arguments[i].field == field->address_field;
    }
    return !is_of_another;
}

static struct binding bind_memory(const struct capture_probe *probe, enum capture_field_kind holds,
                                  uint64_t argument)
{
    for (uint32_t i = 0; i < probe->field_count; i++)
        if (probe->fields[i].kind == holds && may_hold_address(probe, &probe->fields[i], argument))
            return (struct binding){BINDING_BY_ADDRESS, .holds = holds};
    return (struct binding){BINDING_ABSENT, .holds = holds};
}

uint32_t binding_text_at(const struct capture_probe *probe, uint32_t address_field)
{
    for (uint32_t i = 0; i < probe->field_count; i++) {
        const struct capture_field *field = &probe->fields[i];
        if (field->kind == FIELD_USER_MEMORY && (field->flags & FIELD_IS_TEXT) &&
            field->address_field == address_field)
            return i;
    }
    return CAPTURE_NO_FIELD;
}

/* What the probe's own events can give. */
static struct binding bind_recorded(const struct capture_probe *probe, enum slice_need_kind need,
                                    const struct d_node *node)
{
    switch (need) {
    case NEED_STACK:
        return bind_of_thread(probe, FIELD_NAME_STACK, FIELD_STACK);
    case NEED_USER_STACK:
        return bind_of_thread(probe, FIELD_NAME_USER_STACK, FIELD_STACK);
    case NEED_VTIMESTAMP:
        return bind_of_thread(probe, FIELD_NAME_VTIMESTAMP, FIELD_INTEGER);
    case NEED_FACT:
        return bind_named(probe, node->text, field_kind_for(node));
    case NEED_FILE:
        return bind_file(probe, node);
    case NEED_USER_MEMORY:
        return bind_memory(probe, FIELD_USER_MEMORY, binding_addressed_argument(need, node));
    case NEED_KERNEL_MEMORY:
        return bind_memory(probe, FIELD_KERNEL_MEMORY, BINDING_NO_ARGUMENT);
    default:
        return (struct binding){.kind = BINDING_CONTEXT};
    }
}

struct binding binding_of_need(const struct capture_probe *probe, enum slice_need_kind need,
                               const struct d_node *node)
{
    struct binding binding = bind_recorded(probe, need, node);
    binding.derivation = find_derivation(probe, need);
    /* An address among this event's own arguments is not one that an earlier event recorded. */
    if (binding.kind == BINDING_ABSENT && binding.derivation != DERIVATION_NONE &&
        binding_addressed_argument(need, node) == BINDING_NO_ARGUMENT)
        binding.kind = BINDING_DERIVED;
    return binding;
}

static struct binding bind_builtin(const struct capture_probe *probe, const struct d_node *node)
{
    switch (node->builtin) {
    case D_VAR_VTIMESTAMP:
        return binding_of_need(probe, NEED_VTIMESTAMP, node);
    case D_VAR_ERRNO:
        return bind_field_or_zero(capture_find_field(probe, FIELD_NAME_ERRNO, FIELD_INTEGER));
    case D_VAR_ID:
        return bind_number(probe->id);
    case D_VAR_PROBEPROV:
        return bind_text(probe->provider);
    case D_VAR_PROBEMOD:
        return bind_text(probe->module);
    case D_VAR_PROBEFUNC:
        return bind_text(probe->function);
    case D_VAR_PROBENAME:
        return bind_text(probe->name);
    default:
        return (struct binding){.kind = BINDING_CONTEXT};
    }
}

struct binding binding_of(const struct capture_probe *probe, const struct d_node *node)
{
    switch (node->kind) {
    case D_NODE_BUILTIN:
        return bind_builtin(probe, node);
    case D_NODE_ARGUMENT:
        return bind_field_or_zero(node->integer < probe->argument_count
                                      ? probe->arguments[node->integer].field
                                      : CAPTURE_NO_FIELD);
    case D_NODE_FACT:
        return binding_of_need(probe, NEED_FACT, node);
    case D_NODE_FILE_FACT:
        return binding_of_need(probe, NEED_FILE, node);
    default:
        return (struct binding){.kind = BINDING_CONTEXT};
    }
}
