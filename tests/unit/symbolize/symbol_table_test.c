#include "symbolize/symbol_table.h"

#include "tests/support/unit.h"

static void add(struct symbol_table *table, struct symbol symbol)
{
    symbol.name_length = (uint32_t)strlen(symbol.name);
    assert_true(symbol_table_add(table, &symbol));
}

static const char *name_at(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    return symbol ? symbol->name : "nothing";
}

UNIT(gaps_between_functions_have_no_name)
{
    struct symbol_table table = {0};
    add(&table, (struct symbol){.start = 200, .size = 10, .name = "second"});
    add(&table, (struct symbol){.start = 100, .size = 10, .name = "first"});
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 99), "nothing");
    assert_string_equal(name_at(&table, 100), "first");
    assert_string_equal(name_at(&table, 109), "first");
    assert_string_equal(name_at(&table, 110), "nothing");
    assert_string_equal(name_at(&table, 209), "second");
    assert_string_equal(name_at(&table, UINT64_MAX), "nothing");
    symbol_table_free(&table);
}

UNIT(the_least_obscure_alias_wins_and_then_the_shortest)
{
    struct symbol_table table = {0};
    add(&table, (struct symbol){.start = 100, .size = 10, .name = "_o", .obscurity = 1});
    add(&table, (struct symbol){.start = 100, .size = 10, .name = "open64"});
    add(&table, (struct symbol){.start = 100, .size = 10, .name = "open"});
    add(&table, (struct symbol){.start = 100, .size = 900, .name = "l", .is_open_ended = true});
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 105), "open");
    assert_string_equal(name_at(&table, 110), "nothing");
    symbol_table_free(&table);
}

UNIT(a_label_reaches_to_the_next_symbol_unless_it_is_inside_a_function)
{
    struct symbol_table table = {0};
    add(&table, (struct symbol){.start = 10, .size = 990, .name = "label", .is_open_ended = true});
    add(&table, (struct symbol){.start = 100, .size = 50, .name = "function"});
    add(&table, (struct symbol){.start = 120, .size = 880, .name = "loop", .is_open_ended = true});
    add(&table, (struct symbol){.start = 130, .size = 5, .name = "inner"});
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 99), "label");
    assert_string_equal(name_at(&table, 125), "function");
    assert_string_equal(name_at(&table, 140), "function");
    assert_string_equal(name_at(&table, 150), "nothing");
    symbol_table_free(&table);
}

UNIT(a_size_cannot_wrap_around)
{
    struct symbol_table table = {0};
    add(&table, (struct symbol){.start = 100, .size = UINT64_MAX, .name = "huge"});
    symbol_table_finish(&table);
    assert_string_equal(name_at(&table, 5), "nothing");
    assert_int_equal(symbol_table_find(&table, 100)->size, UINT64_MAX - 100);
    symbol_table_free(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_between_functions_have_no_name),
        cmocka_unit_test(the_least_obscure_alias_wins_and_then_the_shortest),
        cmocka_unit_test(a_label_reaches_to_the_next_symbol_unless_it_is_inside_a_function),
        cmocka_unit_test(a_size_cannot_wrap_around),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
