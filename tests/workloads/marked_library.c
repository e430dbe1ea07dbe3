/* A small library with probes, an indirect function and a cold part: a seed for fuzzing. */
/* flags: -shared -fPIC -nostartfiles -g0 -Wl,-z,noseparate-code,-z,norelro */
#include <sys/sdt.h>

static volatile int level;

__attribute__((cold, noinline)) static void complain(void)
{
    level++;
}

int marked(int n, int (*next)(int))
{
    DTRACE_PROBE3(python, function__entry, n, level, 7);
    DTRACE_PROBE(python, line);
    if (n < 0) {
        complain();
        return level;
    }
    return next(n);
}

static int plain(void)
{
    return level;
}

__attribute__((used)) static int (*choose(void))(void)
{
    return plain;
}

int chosen(void) __attribute__((ifunc("choose")));
