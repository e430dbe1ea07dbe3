#include "analyze/binding.h"
#include "tests/support/unit.h"

static const struct d_type integer = {.kind = D_TYPE_INTEGER, .size = 8};
static const struct d_type string = {.kind = D_TYPE_STRING};

static const struct capture_argument arguments[] = {{"int", 0}, {"char *", 1}};
static const struct capture_field fields[] = {
    {.name = "arg0"},
    {.name = "arg1"},
    {"copyinstr(arg1)", FIELD_USER_MEMORY, FIELD_IS_TEXT, 1, 256},
    {.name = "fds[0]"},
    {.name = "fds[0].fi_offset"},
    {.name = "fds[1]"},
    {.name = "fds[1].fi_offset"},
    {.name = "fds[1].fi_name", .kind = FIELD_STRING},
    {.name = "ustack", .kind = FIELD_STACK},
};

static struct capture_probe probe_named(const char *provider, const char *name, size_t field_count)
{
    return (struct capture_probe){.provider = provider,
                                  .name = name,
                                  .arguments = arguments,
                                  .argument_count = COUNT_OF(arguments),
                                  .fields = fields,
                                  .field_count = (uint32_t)field_count,
                                  .flags = capture_probe_flags(provider, name)};
}

UNIT(flags_follow_from_whole_names)
{
    assert_int_equal(capture_probe_flags("syscall", "return"),
                     PROBE_IS_SYSTEM_CALL | PROBE_IS_RETURN);
    assert_int_equal(capture_probe_flags("pid12", "entry"), PROBE_IS_IN_FUNCTION | PROBE_IS_ENTRY);
    assert_int_equal(capture_probe_flags("dtrace", "sample"),
                     PROBE_IS_OF_TRACER | PROBE_IS_MEMORY_SAMPLE);
    assert_int_equal(capture_probe_flags("sysinfo", "syscall"), 0);
    assert_int_equal(capture_probe_flags("python12", "function-entry"), 0);
    assert_int_equal(capture_probe_flags("app12", "sample"), 0);
}

UNIT(a_fact_is_a_field_a_constant_or_absent)
{
    struct capture_probe probe = probe_named("syscall", "entry", COUNT_OF(fields));
    struct binding stack = binding_of_need(&probe, NEED_USER_STACK, NULL);
    assert_int_equal(stack.kind, BINDING_FIELD);
    assert_int_equal(stack.field, 8);
    assert_int_equal(binding_of_need(&probe, NEED_STACK, NULL).kind, BINDING_ABSENT);

    struct d_node third = {.kind = D_NODE_ARGUMENT, .integer = 2};
    assert_int_equal(binding_of(&probe, &third).kind, BINDING_CONSTANT);
    probe.flags = PROBE_IS_ANALYZERS;
    assert_int_equal(binding_of_need(&probe, NEED_STACK, NULL).kind, BINDING_CONSTANT);
}

UNIT(a_member_of_fds_is_looked_for_in_each_file_that_has_it)
{
    struct capture_probe probe = probe_named("syscall", "entry", COUNT_OF(fields));
    struct d_node offset = {.kind = D_NODE_FILE_FACT, .type = &integer, .text = "fi_offset"};
    struct d_node name = {.kind = D_NODE_FILE_FACT, .type = &string, .text = "fi_name"};
    struct file_binding files[BINDING_MAX_FILES];
    assert_int_equal(binding_of(&probe, &name).kind, BINDING_BY_DESCRIPTOR);
    assert_int_equal(binding_files(&probe, &offset, files), 2);
    assert_int_equal(binding_files(&probe, &name, files), 1);
    assert_int_equal(files[0].descriptor, 5);
    assert_int_equal(files[0].member, 7);
    probe.field_count = 3;
    assert_int_equal(binding_of(&probe, &name).kind, BINDING_ABSENT);
}

static enum binding_kind bind_memory_at(struct capture_probe probe, struct d_node address)
{
    struct d_node *operands[] = {&address};
    struct d_node call = {.kind = D_NODE_CALL, .children = (void *)operands, .child_count = 1};
    return binding_of_need(&probe, NEED_USER_MEMORY, &call).kind;
}

UNIT(only_a_system_calls_return_derives_memory_and_only_at_a_saved_address)
{
    struct d_node first = {.kind = D_NODE_ARGUMENT, .integer = 0};
    struct d_node second = {.kind = D_NODE_ARGUMENT, .integer = 1};
    struct d_node saved = {.kind = D_NODE_VARIABLE};
    assert_int_equal(bind_memory_at(probe_named("syscall", "entry", 3), second),
                     BINDING_BY_ADDRESS);
    assert_int_equal(bind_memory_at(probe_named("syscall", "entry", 3), first), BINDING_ABSENT);
    assert_int_equal(bind_memory_at(probe_named("syscall", "return", 2), saved), BINDING_DERIVED);
    assert_int_equal(bind_memory_at(probe_named("syscall", "return", 2), second), BINDING_ABSENT);
    assert_int_equal(bind_memory_at(probe_named("fbt", "return", 2), saved), BINDING_ABSENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_follow_from_whole_names),
        cmocka_unit_test(a_fact_is_a_field_a_constant_or_absent),
        cmocka_unit_test(a_member_of_fds_is_looked_for_in_each_file_that_has_it),
        cmocka_unit_test(only_a_system_calls_return_derives_memory_and_only_at_a_saved_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
