/* Compiles the input against probes and kernel types. Whatever compiles must be a sound tree. */
/* seeds: tests/language**.d */
/* options: -max_len=2048 */
#include <stdlib.h>

#include "dlang/warnings.h"
#include "tests/support/compiling.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct compiling compiling = {0};
    compiling_add_kernel_types(&compiling.btf);
    if (size > 0 && compiling_run(&compiling, (const char *)data, size)) {

        if (compiling_find_flaw(compiling.program))
            abort();
        d_note_warnings(compiling.program, &(struct notes){0});
    }
    compiling_free(&compiling);
    return 0;
}
