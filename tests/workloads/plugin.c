/* A small library whose inner function is called NAME. It is also a seed for the ELF fuzzer. */
/* flags: -shared -fPIC -nostartfiles -fno-optimize-sibling-calls -g0 -Wl,-z,noseparate-code */
#include <unistd.h>

#ifndef NAME
#define NAME plugin_work
#endif
#ifndef BEFORE_CALL
#define BEFORE_CALL
#endif

__attribute__((noipa)) static void NAME(void (*callback)(void))
{
    BEFORE_CALL;
    callback();
}

void plugin_run(void (*callback)(void))
{
    if (getpid() > 0)
        NAME(callback);
}
