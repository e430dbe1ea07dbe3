#include "symbolize/probes/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/unit.h"

/* "  26380:\t62 e1 fd 28 6f 07 \tvmovdqa64 (%rdi),%ymm16" gives its bytes and its text. */
static size_t parse_line(char *line, uint8_t bytes[16], const char **text)
{
    char *at = strstr(line, ":\t"), *end = at ? strchr(at + 2, '\t') : NULL;
    size_t size = 0;
    if (!end)
        return 0;
    for (at += 2; size < 16 && *at != ' ' && at < end; at += 3)
        bytes[size++] = (uint8_t)strtoul(at, NULL, 16);
    *text = end + 1;
    return size;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* objdump folds a wait into the x87 instruction after it. */
UNIT(all_of_the_c_library_is_read_as_objdump_reads_it)
{
    /* NOLINTNEXTLINE(cert-env33-c): the command is fixed */
    FILE *listing = popen("objdump -d --insn-width=16 /lib/x86_64-linux-gnu/libc.so.6", "r");
    struct decoder *decoder = decoder_open(false);
    assert_non_null(listing);
    assert_non_null(decoder);
    size_t count = 0, vectors = 0;
    for (char line[1024]; fgets(line, sizeof line, listing);) {
        uint8_t bytes[16];
        const char *text;
        struct instruction found;
        size_t size = parse_line(line, bytes, &text);
        if (size == 0 || bytes[0] == 0x9b)
            continue;
        bool is_vector = text[0] == 'v' || text[0] == 'k';
        bool is_branch = text[0] == 'j' && text[1] != 'm' && !strstr(text, "cxz");
        if (!decoder_read(decoder, bytes, size, 0, &found) || found.size != size ||
            (is_vector && found.takes_probe) || is_branch != (found.kind == INSTRUCTION_BRANCH) ||
            (starts_with(text, "ret") && found.kind != INSTRUCTION_RETURN) ||
            (starts_with(text, "lock") && found.takes_probe))
            fail_msg("%s", line);
        assert_false(decoder_read(decoder, bytes, size - 1, 0, &found));
        count++;
        vectors += is_vector;
    }
    assert_int_equal(pclose(listing), 0);
    assert_true(count > 100000 && vectors > 1000);
    decoder_close(decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_of_the_c_library_is_read_as_objdump_reads_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
