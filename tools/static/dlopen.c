/*
 * In a static program, glibc's dlopen() may crash on a machine with another release of glibc. The
 * linker's --wrap sends the calls here.
 */
#include <stddef.h>

void *static_dlopen(const char *file, int mode) __asm__("__wrap_dlopen");
const char *static_dlerror(void) __asm__("__wrap_dlerror");

void *static_dlopen(const char *file, int mode)
{
    (void)file, (void)mode;
    return NULL;
}

const char *static_dlerror(void)
{
    return "this program is linked statically, and loads no library";
}
