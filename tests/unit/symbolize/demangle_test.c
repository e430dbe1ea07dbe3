#include "symbolize/demangle.h"

#include "tests/support/unit.h"

static void expect(const char *mangled, const char *wanted)
{
    struct buffer text = {0};
    demangle(mangled, strlen(mangled), &text);
    assert_string_equal(buffer_text(&text), wanted);
    buffer_free(&text);
}

UNIT(cxx_keeps_parameters_and_drops_the_return_type)
{
    expect("_ZN4shop4Cart3addEPKci", "shop::Cart::add(char const*, int)");
    expect("_Z5twiceIlET_S0_", "twice<long>(long)");
    expect("_ZN4shop5totalEv.cold", "shop::total() [clone .cold]");
}

UNIT(rust_loses_its_hashes)
{
    expect("_ZN4shop4cart3add17h0123456789abcdefE", "shop::cart::add");
    expect("_ZN4shop4cart3add17h0123456789abcdefE.llvm.4711", "shop::cart::add");
    expect("_RNvNtCs1234_4shop4cart3add", "shop::cart::add");
}

UNIT(other_names_stay_as_they_are)
{
    expect("main", "main");
    expect("i", "i");
    expect("_Z", "_Z");
    expect("_ZN4shop", "_ZN4shop");
    expect("_Reset", "_Reset");
    expect("", "");
}

UNIT(a_name_need_not_end_where_its_string_does)
{
    struct buffer text = {0};
    demangle("_Z1fv@@V1", 5, &text);
    assert_string_equal(buffer_text(&text), "f()");
    buffer_free(&text);
}

/* Each parameter is a pair of the one before, so the text would have 2^33 parts. */
UNIT(a_name_that_doubles_itself_stays_mangled)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct buffer name = {0};
    buffer_add_string(&name, "_Z1f1pIiiE");
    for (int i = 0; i < 33; i++)
        buffer_printf(&name, "S_IS%c_S%c_E", digits[i], digits[i]);
    expect(buffer_text(&name), buffer_text(&name));
    buffer_free(&name);
    expect("_Z1f1pIiiES_IS0_S0_E", "f(p<int, int>, p<p<int, int>, p<int, int> >)");
}

UNIT(rust_names_that_would_never_end_do)
{
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct buffer name = {0}, text = {0};
    buffer_add_string(&name, "_RIC1f");
    size_t previous = name.size - 2;
    buffer_add_string(&name, "TllE");
    for (int i = 0; i < 60; i++) {
        char high = digits[(previous - 1) / 62], low = digits[(previous - 1) % 62];
        previous = name.size - 2;
        buffer_printf(&name, "TB%c%c_B%c%c_E", high, low, high, low);
    }
    buffer_add_char(&name, 'E');
    demangle(name.data, name.size, &text);
    assert_int_equal(text.size, DEMANGLE_MAX_NAME);
    assert_memory_equal(text.data, "f::<(i32, i32), ((i32, i32), ", 29);
    buffer_free(&name);
    buffer_free(&text);
    expect("_RIC1fFGzzzzzzzzz_EuE", "_RIC1fFGzzzzzzzzz_EuE");
    expect("_RIC1fFG_EuE", "f::<for<'a> fn()>");
}

UNIT(a_long_name_is_cut)
{
    struct buffer name = {0}, text = {0};
    buffer_fill(&name, 'x', 100000);
    demangle(name.data, name.size, &text);
    assert_int_equal(text.size, DEMANGLE_MAX_NAME);
    buffer_free(&name);
    buffer_free(&text);
}

UNIT(no_character_is_cut_in_two)
{
    for (size_t lead = 0; lead < 8; lead++) {
        struct buffer name = {0}, text = {0};
        buffer_fill(&name, 'x', lead);
        for (int i = 0; i < 1000; i++)
            buffer_add_string(&name, "\U0001f980");
        demangle(name.data, name.size, &text);
        assert_int_equal(text.size, lead + (DEMANGLE_MAX_NAME - lead) / 4 * 4);
        buffer_free(&name);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_keeps_parameters_and_drops_the_return_type),
        cmocka_unit_test(rust_loses_its_hashes),
        cmocka_unit_test(other_names_stay_as_they_are),
        cmocka_unit_test(a_name_need_not_end_where_its_string_does),
        cmocka_unit_test(a_name_that_doubles_itself_stays_mangled),
        cmocka_unit_test(rust_names_that_would_never_end_do),
        cmocka_unit_test(a_long_name_is_cut),
        cmocka_unit_test(no_character_is_cut_in_two),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
