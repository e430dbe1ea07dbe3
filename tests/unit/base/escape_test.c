#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/escape.h"
#include "base/words.h"

static void check(void (*escape)(struct buffer *, const char *, size_t), const char *text,
                  const char *expected)
{
    struct buffer out = {0};
    escape(&out, text, strlen(text));
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}

static void shell(struct buffer *out, const char *text, size_t size)
{
    (void)size;
    escape_shell(out, text);
}

static void terminal_text_cannot_command_the_terminal(void **state)
{
    (void)state;
    check(escape_terminal, "a\033[2Jb\r\n\t", "a\\033[2Jb\\r\n\t");
    check(escape_terminal, "na\xc3\xafve \xf0\x9f\x99\x82", "na\xc3\xafve \xf0\x9f\x99\x82");
    check(escape_terminal, "\xc2\x9b \x9b \x7f", "\\302\\233 \\233 \\177");
    check(escape_terminal, "\xc0\x9b \xed\xa0\x80 \xe2\x80",
          "\\300\\233 \\355\\240\\200 \\342\\200");
    check(escape_line, "a\nb\tc", "a\\nb\\tc");
}

static void json_strings_are_well_formed(void **state)
{
    (void)state;
    check(escape_json, "\"\\\n\001</script>", "\"\\\"\\\\\\n\\u0001\\u003c/script>\"");
    check(escape_json, "\xff\xc3\xa9\xe2\x80\xa8", "\"\\ufffd\xc3\xa9\\u2028\"");
}

static void shell_words_are_quoted_when_needed(void **state)
{
    (void)state;
    check(shell, "syscall::read:entry", "syscall::read:entry");
    check(shell, "", "''");
    check(shell, "it's $x", "'it'\\''s $x'");
    check(shell, "\033';id", "$'\\033\\047;id'");
}

static void check_words(const char *text, const char *joined)
{
    struct arena arena = {0};
    struct buffer out = {0};
    struct words words;
    struct error error;
    if (words_split(text, &arena, &words, &error)) {
        for (size_t i = 0; i < words.count; i++)
            buffer_printf(&out, "[%s]", words.items[i]);
        assert_null(words.items[words.count]);
    } else {
        buffer_add_string(&out, error.message);
    }
    assert_string_equal(buffer_text(&out), joined);
    buffer_free(&out);
    arena_free(&arena);
}

static void commands_split_as_in_a_shell(void **state)
{
    (void)state;
    check_words(" ", "");
    check_words("a b c", "[a][b][c]");
    check_words("  sh -c 'a; b'  '' x\\ y \\\n z", "[sh][-c][a; b][][x y][z]");
    check_words("\"a\\\"\\n$b\"'\\'c", "[a\"\\n$b\\c]");
    check_words("echo 'a", "a ' quote is not closed");
    check_words("ls | wc", "'|' needs a shell, and none is run");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminal_text_cannot_command_the_terminal),
        cmocka_unit_test(json_strings_are_well_formed),
        cmocka_unit_test(shell_words_are_quoted_when_needed),
        cmocka_unit_test(commands_split_as_in_a_shell),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
