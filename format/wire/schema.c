#include "format/wire/record.h"

#define SIZE_OF(name) sizeof(__typeof__(((OWNER *)0)->name))
#define PLACE(name) .offset = offsetof(OWNER, name), .size = SIZE_OF(name)
#define COUNTED(name) .count_offset = offsetof(OWNER, name), .count_size = SIZE_OF(name)

/* clang-format off */
#define NUMBER(name) {MEMBER_UNSIGNED, PLACE(name)}
#define UP_TO(name, most) {MEMBER_UNSIGNED, PLACE(name), .limit = (most)}
#define SIGNED(name) {MEMBER_SIGNED, PLACE(name)}
#define STRING(name) {MEMBER_STRING, PLACE(name)}
#define OPTIONAL(name) {MEMBER_OPTIONAL_STRING, PLACE(name)}
#define LIST(name, count, schema, most) \
    {MEMBER_LIST, PLACE(name), COUNTED(count), .limit = (most), .items = &(schema)}
#define STRINGS(name) LIST(name.items, name.count, string_item, 0) /* NOLINT: a member's name */
#define TABLE(table, type) .members = (table), .member_count = COUNT_OF(table), .size = sizeof(type)

static const struct wire_member string_members[] = {{MEMBER_STRING, .size = sizeof(char *)}};
static const struct schema string_item = {TABLE(string_members, char *), .is_bare = true};

static const struct wire_member pid_members[] = {{MEMBER_UNSIGNED, .size = sizeof(uint32_t)}};
static const struct schema pid_item = {TABLE(pid_members, uint32_t), .is_bare = true};

#define OWNER struct capture_source
static const struct wire_member source_members[] = {NUMBER(flag), STRING(name), STRING(text)};
static const struct schema source_item = {TABLE(source_members, OWNER)};
#undef OWNER

#define OWNER struct capture_variable
static const struct wire_member variable_members[] = {STRING(name), NUMBER(address)};
static const struct schema variable_item = {TABLE(variable_members, OWNER)};
#undef OWNER

#define OWNER struct capture_info
static const struct wire_member info_members[] = {
    {MEMBER_INLINE_BYTES, PLACE(recording)},
    STRING(recorder), STRING(user), STRING(host), STRING(kernel), STRING(architecture),
    STRING(boot_id),
    UP_TO(cpu_count, CAPTURE_MAX_CPUS),
    NUMBER(start_time), SIGNED(wall_offset), SIGNED(utc_offset), STRING(time_zone),
    LIST(sources, source_count, source_item, 0),
    STRINGS(macro_arguments), STRINGS(options), STRINGS(with),
    NUMBER(target), STRING(command), STRING(scope),
    STRINGS(other_probes),
    {MEMBER_BYTES, PLACE(types), COUNTED(types_size)},
    LIST(variables, variable_count, variable_item, 0),
    NUMBER(edits.cut_from), NUMBER(edits.cut_until), STRINGS(edits.processes),
    NUMBER(edits.redacted), STRINGS(edits.kept), STRINGS(edits.merged),
    NUMBER(lacks),
    STRINGS(command_line), STRINGS(target_commands), UP_TO(recorder_pid, INT32_MAX), UP_TO(sees_all_pids, 1),
    NUMBER(long_wait), UP_TO(watches_psargs, 1), UP_TO(watches_cwd, 1),
};
#undef OWNER

#define OWNER struct capture_argument
static const struct wire_member argument_members[] = {STRING(type), NUMBER(field)};
static const struct schema argument_item = {TABLE(argument_members, OWNER)};
#undef OWNER

#define OWNER struct capture_field
static const struct wire_member field_members[] = {
    STRING(name), UP_TO(kind, FIELD_KERNEL_MEMORY), NUMBER(flags), NUMBER(address_field),
    NUMBER(limit),
};
static const struct schema field_item = {TABLE(field_members, OWNER)};
#undef OWNER

#define OWNER struct capture_probe
static const struct wire_member probe_members[] = {
    NUMBER(id), NUMBER(attach_time), STRING(filter), STRING(marks),
    STRING(provider), STRING(module), STRING(function), STRING(name),
    LIST(arguments, argument_count, argument_item, CAPTURE_MAX_ARGUMENTS),
    LIST(fields, field_count, field_item, CAPTURE_MAX_FIELDS),
};
#undef OWNER

#define OWNER struct capture_thread
#define STORE_U64(name) NUMBER(name),
#define STORE_U32(name) NUMBER(name),
#define STORE_FLAG(name) UP_TO(name, 1),
#define STORE_STRING(name) STRING(name),
#define STORE_OPTIONAL(name) OPTIONAL(name),
#define STORE_DERIVED(name)
#define STORE_ANCESTORS(name) LIST(name, ancestor_count, pid_item, 0),
#define STORE(id, name, form, ...) STORE_##form(name)
static const struct wire_member stored_thread_members[] = {THREAD_MEMBERS(STORE, STORE)};
#undef OWNER

#define OWNER struct capture_blob
static const struct wire_member blob_members[] = {
    {MEMBER_BYTES, PLACE(bytes), COUNTED(size), .limit = CAPTURE_MAX_BLOB},
    UP_TO(truncated, 1),
};
#undef OWNER

#define OWNER struct capture_frame
static const struct wire_member frame_members[] = {NUMBER(file), NUMBER(offset)};
static const struct schema frame_item = {TABLE(frame_members, OWNER), .is_bare = true};
#undef OWNER

#define OWNER struct capture_function
static const struct wire_member function_members[] = {STRING(name), STRING(path)};
#undef OWNER

#define OWNER struct capture_interpreted_frame
static const struct wire_member interpreted_members[] = {NUMBER(before), NUMBER(function), NUMBER(line)};
static const struct schema interpreted_item = {TABLE(interpreted_members, OWNER), .is_bare = true};
#undef OWNER

#define OWNER struct capture_line
static const struct wire_member line_members[] = {NUMBER(function), NUMBER(line)};
static const struct schema line_item = {TABLE(line_members, OWNER), .is_bare = true};
#undef OWNER

#define OWNER struct capture_stack
static const struct wire_member stack_members[] = {
    LIST(frames, depth, frame_item, CAPTURE_MAX_FRAMES), UP_TO(end, STACK_BROKEN),
    LIST(interpreted, interpreted_count, interpreted_item, CAPTURE_MAX_FRAMES),
    UP_TO(interpreted_end, STACK_BROKEN),
    LIST(lines, line_count, line_item, CAPTURE_MAX_FRAMES),
};
#undef OWNER

#define OWNER struct capture_code
static const struct wire_member code_members[] = {NUMBER(offset), NUMBER(size), NUMBER(address)};
static const struct schema code_item = {TABLE(code_members, OWNER), .is_bare = true};
#undef OWNER

#define OWNER struct capture_file
static const struct wire_member file_members[] = {
    UP_TO(kind, FILE_JIT), STRING(path),
    {MEMBER_INLINE_BYTES, PLACE(build_id), COUNTED(build_id_size)},
    {MEMBER_INLINE_LIST, PLACE(code), COUNTED(code_count), CAPTURE_MAX_CODE, &code_item},
    NUMBER(edition), UP_TO(is_late, 1),
};
#undef OWNER

#define OWNER struct capture_symbol
static const struct wire_member symbol_members[] = {
    NUMBER(file), NUMBER(offset), NUMBER(size), STRING(name),
};
#undef OWNER

#define OWNER struct capture_mapping
static const struct wire_member mapping_members[] = {
    NUMBER(space), NUMBER(since), NUMBER(start), NUMBER(end), NUMBER(offset), NUMBER(file),
};
#undef OWNER

#define OWNER struct capture_loss
static const struct wire_member loss_members[] = {
    UP_TO(cause, LOSS_DAMAGED), NUMBER(cpu), NUMBER(count), NUMBER(from), NUMBER(until),
    NUMBER(first_probe), NUMBER(probe_count), NUMBER(flags),
};
#undef OWNER
/* clang-format on */

const struct schema record_schemas[RECORD_KINDS] = {
    [RECORD_THREAD] = {TABLE(stored_thread_members, struct capture_thread), .weight = 256,
                       .first_id = 1},
    [RECORD_BLOB] = {TABLE(blob_members, struct capture_blob), .weight = 48,
                     .first_id = FACT_FIRST_ID},
    [RECORD_STACK] = {TABLE(stack_members, struct capture_stack), .weight = 48,
                      .first_id = FACT_FIRST_ID},
    [RECORD_FILE] = {TABLE(file_members, struct capture_file), .weight = 256, .first_id = 1},
    [RECORD_SYMBOL] = {TABLE(symbol_members, struct capture_symbol), .weight = 128},
    [RECORD_MAPPING] = {TABLE(mapping_members, struct capture_mapping), .weight = 128},
    [RECORD_PROBE] = {TABLE(probe_members, struct capture_probe), .weight = 128},
    [RECORD_INFO] = {TABLE(info_members, struct capture_info), .weight = 128},
    [RECORD_LOSS] = {TABLE(loss_members, struct capture_loss), .weight = 48},
    [RECORD_FUNCTION] = {TABLE(function_members, struct capture_function), .weight = 128,
                         .first_id = 1, .may_be_ignored = true},
};

static bool stack_is_valid(const struct capture_stack *stack, size_t file_count)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (stack->frames[i].file >= file_count)
            return false;
    return true;
}

static bool interpreted_are_valid(const struct capture_stack *stack, size_t function_count)
{
    uint32_t before = 0;
    for (uint32_t i = 0; i < stack->interpreted_count; i++) {
        const struct capture_interpreted_frame *frame = &stack->interpreted[i];
        if (frame->function >= function_count || frame->before < before)
            return false;
        before = frame->before;
    }
    for (uint32_t i = 0; i < stack->line_count; i++)
        if (stack->lines[i].function >= function_count)
            return false;
    return before <= stack->depth && stack->line_count <= stack->depth &&
           stack->interpreted_count <= CAPTURE_MAX_FRAMES;
}

static bool file_is_valid(const struct capture_file *file)
{
    return file->build_id_size <= CAPTURE_MAX_BUILD_ID && file->code_count <= CAPTURE_MAX_CODE;
}

bool definition_is_valid(enum record_kind kind, const void *item, size_t file_count,
                         size_t function_count)
{
    switch (kind) {
    case RECORD_STACK:
        return stack_is_valid(item, file_count) && interpreted_are_valid(item, function_count);
    case RECORD_FILE:
        return file_is_valid(item);
    case RECORD_SYMBOL:
        return ((const struct capture_symbol *)item)->file < file_count;
    case RECORD_MAPPING:
        return ((const struct capture_mapping *)item)->file < file_count;
    default:
        return true;
    }
}

static bool is_integer_below(const struct capture_probe *probe, uint32_t field, uint32_t limit)
{
    return field < limit && probe->fields[field].kind == FIELD_INTEGER;
}

bool probe_is_valid(const struct capture_probe *probe)
{
    if (probe->field_count > CAPTURE_MAX_FIELDS || probe->argument_count > CAPTURE_MAX_ARGUMENTS)
        return false;
    for (uint32_t i = 0; i < probe->argument_count; i++) {
        uint32_t field = probe->arguments[i].field;
        if (field != CAPTURE_NO_FIELD && !is_integer_below(probe, field, probe->field_count))
            return false;
    }
    for (uint32_t i = 0; i < probe->field_count; i++) {
        const struct capture_field *field = &probe->fields[i];
        bool is_memory = field->kind == FIELD_USER_MEMORY || field->kind == FIELD_KERNEL_MEMORY;
        if (is_memory && !is_integer_below(probe, field->address_field, i))
            return false;
    }
    return true;
}
