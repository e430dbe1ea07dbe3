/* The USDT probes of an ELF file, and the entries, returns and instructions of its functions. */
/* seeds: build/workloads/marked_library */
/* options: -max_len=16384 */
#include "record/providers/user/module.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool check_spot(void *context, const struct spot *spot)
{
    (void)context;
    if (spot->argument_count > USDT_MAX_ARGUMENTS)
        abort();
    for (uint32_t i = 0; i < spot->point_count; i++) {
        uint8_t byte;
        if (!elf_file_read(binary_file(spot->module->binary), spot->points[i].offset, &byte, 1))
            abort();
    }
    return true;
}

static bool check_refusal(void *context, const char *function, const char *name)
{
    (void)context;
    if (!function || !*name)
        abort();
    return true;
}

static void search(struct module *module, const char *function)
{
    struct probe_pattern pattern = {"", "", function, ""};
    module_search_functions(
        module, &(struct function_search){&pattern, check_spot, .refuse = check_refusal});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct error error;
    struct arena arena = {0};
    struct elf_file *file = elf_file_open_memory(bytes, size, &error);
    struct module *module = file ? module_open(file, "/lib/specimen.so", &arena) : NULL;
    if (module) {
        module_load_usdt(module);
        VECTOR_EACH(spot, &module->usdt_spots)
            check_spot(NULL, spot);
        search(module, "");
        search(module, "marked");
        module_close(module);
    }
    arena_free(&arena);
    return 0;
}
