/* Leaks 10 x 1,000 bytes, 3 x 600 and 5,000, each from a function of its own, and frees the rest.
 */
/* flags: -O0 */
#include <stdlib.h>

static void *volatile kept;

static void leak_plainly(void)
{
    kept = malloc(1000);
}

static void leak_zeroed(void)
{
    kept = calloc(6, 100);
}

static void leak_grown(void *memory)
{
    kept = realloc(memory, 5000);
}

static void tidy(void)
{
    kept = NULL;
    free(realloc(realloc(kept, 10), 200000));
    free(calloc(3, 3));
    kept = realloc(malloc(77), (size_t)(kept != NULL));
}

int main(void)
{
    for (int i = 0; i < 10; i++) {
        leak_plainly();
        tidy();
    }
    for (int i = 0; i < 3; i++)
        leak_zeroed();
    leak_grown(malloc(20));
    return 0;
}
