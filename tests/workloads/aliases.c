/* Takes each argument as its name in turn. Under the Nth it calls getppid() N times. */
/* flags: -fno-optimize-sibling-calls */
#include <sys/prctl.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

static volatile int sink;

FRAME static void inner(void)
{
    sink = getppid();
}

FRAME static void outer(int count)
{
    while (count-- > 0)
        inner();
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (prctl(PR_SET_NAME, argv[i]) != 0)
            return 1;
        outer(i);
    }
    return 0;
}
