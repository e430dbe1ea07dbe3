/* hop COUNT: calls sched_setaffinity COUNT times, entering on one CPU and returning on another. */
#include <sched.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    cpu_set_t allowed;
    if (argc != 2 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 2;
    size_t cpu = (size_t)sched_getcpu();
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        cpu_set_t next;
        CPU_ZERO(&next);
        CPU_SET(cpu, &next);
        if (sched_setaffinity(0, sizeof next, &next) != 0)
            return 1;
    }
    return 0;
}
