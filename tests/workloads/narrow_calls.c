/* A 32-bit program. Its call numbers mean other calls to a 64-bit one. */
/* flags: -m32 -static -D_FILE_OFFSET_BITS=64 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
    char byte;
    int fd = open("/dev/zero", O_RDONLY);
    if (fd < 0 || pread(fd, &byte, 1, (off_t)0x1234567890) != 1)
        return 1;
    if (mmap(NULL, 12345, PROT_READ, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        return 1;
    return close(777) == 0;
}
