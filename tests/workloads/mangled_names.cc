/* Calls getppid() through a method and a template. */
/* flags: -fno-optimize-sibling-calls */
#include <unistd.h>

namespace shop
{
template <typename T> __attribute__((noipa)) T twice(T value)
{
    return value * 2 + (getppid() < 0);
}

struct Cart {
    __attribute__((noipa)) long add(const char *name, int count)
    {
        return twice<long>(count) + *name;
    }
};
} // namespace shop

int main()
{
    return shop::Cart().add("", 0) != 0;
}
