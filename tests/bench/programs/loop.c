/* loop COUNT: reads and writes one byte COUNT times. Ten calls of getppid() are its rare probe. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    RARE_CALLS = 10
};

int main(int count, char **words)
{
    int zero = open("/dev/zero", O_RDONLY), null = open("/dev/null", O_WRONLY);
    if (count != 2 || zero < 0 || null < 0)
        return 2;
    long turns = strtol(words[1], NULL, 10) / RARE_CALLS;
    for (int part = 0; part < RARE_CALLS; part++) {
        char byte;
        for (long turn = 0; turn < turns; turn++)
            if (read(zero, &byte, 1) != 1 || write(null, &byte, 1) != 1)
                return 1;
        getppid();
    }
    return 0;
}
