/* Debian's wasi-libc is built with a stack protector, and does not define its two symbols. */
#include <stdint.h>
#include <stdlib.h>

uintptr_t __stack_chk_guard = 0x0aff0d00;
void __stack_chk_fail(void);

void __stack_chk_fail(void)
{
    abort();
}
