/* Makes calls that fail at once, with numbers of many shapes: a capture of it needs every coding.
 */
/* flags: -static */
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    uint64_t random = 1;
    for (long i = 0; i < 800; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t scattered = (random >> 33) % 300 * 0x123456789;
        uint64_t page = (random >> 40) << 12;
        syscall(SYS_mbind, page + 1, scattered, 1000 + i, i / 100, (random >> 20) % 3, 0x4000);
    }
    return 0;
}
