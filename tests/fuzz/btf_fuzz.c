/* The input is a list of changes to well-formed BTF: two bytes of position, then a new byte. */
/* options: -max_len=96 */
#include <stdlib.h>

#include "tests/support/compiling.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const programs[] = {
        "BEGIN { print(curthread); x = *curthread->mm; trace(x.exe_file->position); }",
        "sdt:::wake { @[args[0]->comm, args[0]->mood, (u32)1] = sum(args[0]->parent->high); }",
    };
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    for (size_t i = 0; i + 3 <= size; i += 3)
        compiling.btf.data[(size_t)(data[i] | data[i + 1] << 8) % compiling.btf.size] =
            (char)data[i + 2];
    if (compiling_run(&compiling, programs[size % 2], 0)) {
        struct buffer pruned = {0};
        if (compiling_find_flaw(compiling.program) ||
            !d_program_export_types(compiling.program, (struct d_strings){0}, &pruned,
                                    &compiling.error))
            abort();
        buffer_free(&pruned);
    }
    compiling_free(&compiling);
    return 0;
}
