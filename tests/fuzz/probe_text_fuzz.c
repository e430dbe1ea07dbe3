/* The same bytes as a USDT note, as its arguments, as machine code and as ld.so.cache. */
/* options: -max_len=256 */
#include <stdlib.h>
#include <string.h>

#include "symbolize/probes/decoder.h"
#include "symbolize/probes/loader.h"
#include "symbolize/probes/usdt.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool find_symbol(void *context, struct text_cursor name, uint64_t *address)
{
    (void)context;
    *address = UINT64_MAX / (span_size(name) + 1);
    return *name.at != 'x';
}

static const struct operand_scope scope = {.address = 4096, .find_symbol = find_symbol};

static void check_operand(struct usdt_operand operand)
{
    if (operand.size == 0 || operand.size > 8 || operand.scale > 3 ||
        operand.base >= X86_REGISTER_COUNT || operand.index >= X86_REGISTER_COUNT)
        abort();
}

static void read_note(const uint8_t *bytes, size_t size, bool is_32_bit)
{
    struct usdt_note note;
    struct usdt_operand operands[USDT_MAX_ARGUMENTS];
    if (usdt_parse_note(bytes, size, is_32_bit, &note))
        for (uint32_t i = usdt_parse_arguments(note.arguments, &scope, operands); i-- > 0;)
            check_operand(operands[i]);
}

static void read_code(const uint8_t *bytes, size_t size, bool is_32_bit)
{
    struct decoder *decoder = decoder_open(is_32_bit);
    struct instruction found;
    for (size_t at = 0; decoder && at < size; at++)
        if (decoder_read(decoder, bytes + at, size - at, at, &found) &&
            found.kind == INSTRUCTION_INDIRECT)
            check_operand(found.operand);
    decoder_close(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = (const char *)bytes;
    check_operand(operand_parse((struct text_cursor){text, text + size}, &scope));
    read_note(bytes, size, size % 2);
    read_code(bytes, MIN_OF(size, 24), size % 2);
    size_t at = 0;
    for (const char *path; (path = loader_search_cache(text, size, "", &at));)
        if (path + strlen(path) >= text + size)
            abort();
    return 0;
}
