/* The table of a thread's members, and the filter code that depends on it. */
#include "record/bpf/site.h"
#include "record/plan/code.h"
#include "tests/support/unit.h"

static void every_row_says_what_its_users_need(void **state)
{
    (void)state;
    for (enum thread_fact fact = 0; fact < THREAD_FACT_COUNT; fact++) {
        const struct thread_member *member = &thread_members[fact];
        bool is_directory = member->reader == READS_CWD || member->reader == READS_ROOT;
        if (member->form != THREAD_FORM_DERIVED)
            assert_true(member->is_fixed != (member->watch || member->source || is_directory));
        if (member->is_filterable)
            assert_true(thread_member_is_number(member) || member->reader == READS_NAME);
        if (thread_member_is_text(member))
            assert_int_not_equal(member->secret, SECRET_NONE);
        assert_int_equal(member->own != NULL, thread_member_is_stored_text(member));
    }
}

/* Whether the variable compiles for a filter. */
static bool compiles(enum d_builtin_variable variable, struct error *error)
{
    static const struct site_kind plain;
    struct emitter emitter = {.site = &(struct site){.kind = &plain}, .error = error};
    static const struct probe_plan nothing_staged;
    struct code code = {.e = &emitter, .probe_plan = &nothing_staged};
    code_value(&code, &(struct term){.kind = TERM_BUILTIN, .value = variable});
    bool ok = !emitter.failed;
    emitter_free(&emitter);
    return ok;
}

static void a_variable_that_filters_cannot_read_is_an_error(void **state)
{
    (void)state;
    struct error error = {0};
    assert_true(compiles(D_VAR_CPU, &error));
    assert_true(compiles(D_VAR_CURTHREAD, &error));
    assert_false(compiles(D_VAR_WALLTIMESTAMP, &error));
    assert_non_null(strstr(error.message, "cannot read walltimestamp"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_says_what_its_users_need),
        cmocka_unit_test(a_variable_that_filters_cannot_read_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
