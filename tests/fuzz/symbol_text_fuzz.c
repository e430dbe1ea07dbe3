/* The same bytes as a JIT map, as kallsyms, as /proc/PID/maps and as a mangled name. */
/* options: -max_len=2048 */
#include <stdlib.h>

#include "record/stacks/procfs.h"
#include "symbolize/demangle.h"
#include "symbolize/jit_map.h"
#include "symbolize/kallsyms.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void as_jit_map(const char *text, size_t size)
{
    struct jit_map map = {0};
    require(jit_map_add_lines(&map, text, size, (struct jit_period){1, 3}) <= size);
    uint64_t address, time = 0;
    struct symbol symbol;
    for (struct text_cursor rest = {text, text + size}, line; span_take_line(&rest, &line);) {
        const struct symbol *found = span_take_hex(&line, &address)
                                         ? jit_map_find(&map, address, time++ % 4, &symbol)
                                         : NULL;
        require(!found || address - found->start < found->size);
    }
    jit_map_free(&map);
}

static void as_kallsyms(const char *text, size_t size)
{
    struct kallsyms symbols = {0};
    struct error error;
    require(kallsyms_parse(&symbols, text, size, &error));
    VECTOR_EACH(symbol, &symbols.functions.symbols) {
        const struct kernel_region *region = kallsyms_region_at(&symbols, symbol->start);
        require(region && region->base <= symbol->start);
        require(symbol_table_find(&symbols.functions, symbol->start + symbol->size - 1) == symbol);
    }
    kallsyms_free(&symbols);
}

static bool check_region(void *size, const struct region *region)
{
    return region->start < region->end && strlen(region->path) < *(size_t *)size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = (const char *)bytes;
    as_jit_map(text, size);
    as_kallsyms(text, size);
    require(procfs_parse_regions(text, size, check_region, &size));
    struct buffer name = {0};
    demangle(text, size, &name);
    require(name.size <= DEMANGLE_MAX_NAME);
    buffer_free(&name);
    return 0;
}
