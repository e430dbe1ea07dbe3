/* flags: -O0 */
/* Complains, waits, complains again, and dies in give_up(): by "exit", or by "abort". */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void give_up(const char *how)
{
    if (strcmp(how, "abort") == 0)
        abort();
    exit(3);
}

int main(int argc, char **argv)
{
    fputs("long ago\n", stderr);
    usleep(1800000);
    if (open("/last_words/missing", O_RDONLY) < 0)
        fputs("no configuration\n", stderr);
    give_up(argc > 1 ? argv[1] : "exit");
}
