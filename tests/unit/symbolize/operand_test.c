#include "symbolize/probes/operand.h"

#include <string.h>

#include "base/macros.h"
#include "tests/support/unit.h"

static bool find_symbol(void *context, struct text_cursor name, uint64_t *address)
{
    (void)context;
    *address = 0x5000;
    return span_size(name) == 7 && memcmp(name.at, "known.1", 7) == 0;
}

static struct usdt_operand parse(const char *text)
{
    struct operand_scope scope = {.address = 0x1000, .find_symbol = find_symbol};
    return operand_parse((struct text_cursor){text, text + strlen(text)}, &scope);
}

UNIT(operands_are_read_as_compilers_write_them)
{
    static const struct {
        const char *text;
        struct usdt_operand operand;
    } cases[] = {
        {"%r15", {0, OPERAND_VALUE, 8, .base = X86_R8 + 7}},
        {"-2@%si", {0, OPERAND_VALUE, 2, X86_SI, .is_signed = true}},
        {"1@%bh", {0, OPERAND_VALUE, 1, X86_BX, .shift = 8}},
        {"8@$-9223372036854775808", {INT64_MIN, OPERAND_VALUE, .size = 8}},
        {"8f@-0x18(%rbp)", {-24, OPERAND_MEMORY, 8, .base = X86_BP}},
        {"4@8(%rbp,%rax,4)", {8, OPERAND_MEMORY, 4, X86_BP, X86_AX, .scale = 2}},
        {"4@(%ebx,%ecx)", {0, OPERAND_MEMORY, 4, X86_BX, X86_CX, .is_narrow = true}},
        {"4@40+known.1(%rip)", {0x4028, OPERAND_MEMORY, 4, .base = X86_IP}},
        {"8@known.1-8(,%rdx,8)", {0x3ff8, OPERAND_MEMORY, 8, X86_IP, X86_DX, .scale = 3}},
        {"8@known.1(%rdx)", {0x5000, OPERAND_MEMORY, 8, .base = X86_DX}},
        {"8@$known.1", {0x4000, OPERAND_VALUE, 8, .base = X86_IP}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct usdt_operand found = parse(cases[i].text);
        if (memcmp(&found, &cases[i].operand, sizeof found) != 0)
            fail_msg("%s", cases[i].text);
    }
}

UNIT(what_is_not_understood_is_unknown)
{
    static const char *const texts[] = {
        "",         "8@",        "3@%rax",          "16@%rax",           "8f@%xmm0",
        "8@%fs:16", "8@8(%rip)", "8@other(%rip)",   "8@-known.1",        "8@(%rax",
        "8@(%al)",  "8@%rax)",   "8@(%rax,%rbx,3)", "8@known.1+known.1", "8@$99999999999999999999",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (parse(texts[i]).kind != OPERAND_UNKNOWN)
            fail_msg("%s", texts[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_are_read_as_compilers_write_them),
        cmocka_unit_test(what_is_not_understood_is_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
