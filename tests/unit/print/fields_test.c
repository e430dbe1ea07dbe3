/* Integer fields, held against the C library's. */
#include "analyze/print/text.h"

#include <stdio.h>

#include "base/hash.h"
#include "tests/support/unit.h"

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void assert_as_in_c(uint64_t value, char conversion, struct text_field field)
{
    static const char letters[] = "-+ #0";
    struct buffer format = {0}, ours = {0};
    char theirs[128];

    buffer_add_char(&format, '%');
    for (size_t i = 0; letters[i]; i++) {
        if (field.flags & (1U << i))
            buffer_add_char(&format, letters[i]);
    }
    buffer_printf(&format, "*.*ll%c", conversion);
    snprintf(theirs, sizeof(theirs), buffer_text(&format), (int)field.width,
             field.precision ? (int)field.precision : -1, (unsigned long long)value);
    if (conversion == 'd')
        text_signed(&ours, (int64_t)value, field);
    else
        text_unsigned(&ours, value, conversion, field);
    assert_string_equal(buffer_text(&ours), theirs);

    const struct d_type type = {.kind = D_TYPE_INTEGER, .size = 8, .is_signed = true};
    const struct d_format_piece piece = {
        "", 0, conversion, 0, field.flags, (int32_t)field.width, (int32_t)field.precision};
    ours.size = 0;
    print_formatted(&(struct print_context){.out = &ours}, &(struct d_format){"", &piece, 1},
                    &(struct print_value){.type = &type, .word = value}, 1);
    assert_string_equal(buffer_text(&ours), theirs);
    buffer_free(&format);
    buffer_free(&ours);
}

UNIT(integers_match_printf)
{
    for (uint64_t seed = 1; seed < 40000; seed++) {
        uint64_t random = hash_integer(seed);
        int64_t value = seed % 97 ? (int64_t)hash_integer(~seed) >> (random % 64) : INT64_MIN;
        struct text_field field = {.flags = (uint32_t)(random >> 8 & random >> 16) & 31,
                                   .width = (random >> 24) % 40,
                                   .precision = random >> 63 ? (random >> 32) % 30 : 0};
        assert_as_in_c((uint64_t)value, "dduoxX"[(random >> 48) % 6], field);
    }
}

UNIT(each_count_of_digits_starts_at_its_power_of_ten)
{
    for (uint64_t power = 1, i = 0; i < 20; power *= 10, i++) {
        assert_as_in_c(power - 1, 'u', text_right(0));
        assert_as_in_c(power, 'u', text_right(0));
    }
}

UNIT(traced_text_is_escaped_only_for_a_terminal)
{
    static const struct d_type string = {.kind = D_TYPE_STRING};
    struct print_value value = {&string, 0, "a\033[2J", 5, false};
    struct buffer out = {0};
    struct print_context context = {.out = &out};

    text_string(&context, &value, text_left(6));
    context.is_terminal = true;
    text_string(&context, &value, text_right(9));
    value.is_literal = true;
    text_string(&context, &value, text_left(0));
    assert_string_equal(buffer_text(&out), "a\033[2J  a\\033[2Ja\033[2J");
    buffer_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_match_printf),
        cmocka_unit_test(each_count_of_digits_starts_at_its_power_of_ten),
        cmocka_unit_test(traced_text_is_escaped_only_for_a_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
